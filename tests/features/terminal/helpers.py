"""Helpers that several tests in this directory use."""

from harness.model import make_call_response, make_edit_response, make_text_response


def queue_edit_replies(environment, answer="Done."):
    environment.write_file("a.txt", "old\n")
    environment.model.queue_replies(
        make_call_response("read", path="a.txt"), make_edit_response("a.txt", "old", "new"), make_text_response(answer)
    )
