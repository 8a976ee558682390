"""A chat's tab names, status line, welcome text and the bar under the prompt."""

from __future__ import annotations

from functools import partial

from .pane import Pane
from .protocol import (
    ClearAttachmentsAction,
    EditPlanAction,
    ImplementAction,
    LoadEarlierAction,
    PassReportsAction,
    ReconnectAction,
    RejectWithMessageAction,
    Status,
    StepHistoryAction,
    StopAction,
    StopJobAction,
    SuggestedAction,
    UnqueueAction,
    UsePrivateServerAction,
)
from .request import Request, RequestSender
from .widgets import Link, add_bar, format_shortcut, show_bar

SUGGESTIONS: dict[SuggestedAction, tuple[str, Request[None]]] = {
    "use_private_server": ("Start a private server", UsePrivateServerAction()),
    "reconnect": ("Reconnect", ReconnectAction()),
    "implement": ("Implement", ImplementAction(plan=None)),
    "pass_reports": ("Pass the report to the agent", PassReportsAction()),
    "reject_with_message": ("Reject with my message as the note", RejectWithMessageAction()),
}


def show_decorations(
    pane: Pane, status: Status | None, send_action: RequestSender, is_unread: bool, selection_row: list[str | Link]
) -> None:
    mark = "● " if status and status["needs_user"] else "• " if is_unread else ""
    if status or not pane.transcript.name():
        pane.transcript.set_name(f"{mark}echo: {status['title'][:30]}" if status and status["title"] else f"{mark}echo")
    pane.prompt.set_name(
        f"Message ({format_shortcut('Enter')} {'steers' if status and status['is_busy'] else 'sends'})"
    )
    for view in pane.views:
        view.set_status("echo", status["line"] if status else "echo: the next message resumes this chat")
    show_bar(pane.transcript, 0, _build_transcript_bar(pane, status, send_action))
    if status and status["has_turn_changes"]:
        review = Link("Review", partial(pane.window.run_command, "echo_review_changes"))
        undo = Link("Undo", partial(send_action, StepHistoryAction(direction="undo")))
        add_bar(pane.transcript, pane.transcript.size(), [[review, undo]])
    prompt_rows = _build_prompt_bar(pane, status, send_action) if status else []
    show_bar(pane.prompt, pane.prompt.size(), [*prompt_rows, selection_row])


def _build_transcript_bar(pane: Pane, status: Status | None, send_action: RequestSender) -> list[list[str | Link]]:
    if status and status["has_earlier"]:
        return [[Link("Load earlier messages", partial(send_action, LoadEarlierAction()))]]
    if pane.transcript.size():
        return []
    return [
        ["Ask below. Type @ to point at a file, as in @src/main.py#L20."],
        [f"{format_shortcut('Enter')} sends."],
        [f"{format_shortcut('Shift+Y')} approves a change."],
        [f"{format_shortcut('.')} stops."],
    ]


def _build_prompt_bar(pane: Pane, status: Status, send_action: RequestSender) -> list[list[str | Link]]:
    run_command = pane.window.run_command
    rows: list[list[str | Link]] = [[_build_suggestion_link(pane, offer, send_action) for offer in status["offers"]]]
    if "implement" in status["offers"]:
        rows[0].append(Link("Edit the plan", partial(send_action, EditPlanAction())))
    if status["needs_user"]:
        rows.append(["The agent is waiting for you.", Link("Show", partial(run_command, "echo_show_dialog"))])
    elif status["is_busy"]:
        rows.append(["The agent is working.", Link("Stop", partial(send_action, StopAction()))])
    if not pane.window.folders():
        rows.append(
            ["No folder is shared.", Link("Share this file's folder", partial(run_command, "echo_share_folder"))]
        )
    for job in status["jobs"]:
        rows.append([f"Running: {job['command']}", Link("Stop", partial(send_action, StopJobAction(job=job["id"])))])
    for message in status["queue"]:
        edit = Link("Edit", partial(send_action, UnqueueAction(message=message["id"])))
        rows.append(
            [f"Queued: {message['text']}", edit] if message["is_editable"] else [f"Steering: {message['text']}"]
        )
    if status["attachments"]:
        rows.append(
            [
                f"Attached: {', '.join(status['attachments'])}",
                Link("Remove", partial(send_action, ClearAttachmentsAction())),
            ]
        )
    return rows


def _build_suggestion_link(pane: Pane, suggestion: SuggestedAction, send_action: RequestSender) -> Link:
    if suggestion == "retry":
        return Link("Retry", partial(pane.window.run_command, "echo_retry"))
    label, action = SUGGESTIONS[suggestion]
    return Link(label, partial(send_action, action))
