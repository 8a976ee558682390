"""Helpers that several tests in this directory use."""

from harness.model import make_call_response, make_text_response

SOURCE = "".join(f"value_{number} = {number}\n" for number in range(200))


def create_edit(path, *replacements):
    return {"path": path, "replacements": [{"old": old, "new": new} for old, new in replacements]}


def queue_changes(environment, *changes):
    """Queues a turn that reads the files of `changes`, and then makes them in one call."""
    environment.model.queue_replies(
        make_call_response("read", items=[{"path": change["path"]} for change in changes]),
        make_call_response("write", changes=list(changes)),
        make_text_response("Done."),
    )


def wait_for_preview(editor, name):
    editor.wait_until(lambda: editor.preview and editor.preview.name() == name)
    editor.drain_event_queue()
    return editor.preview


def get_visible_text(view):
    return view.substr(view.visible_region())
