"""The messages between the plugin and the sidecar.

Generated from sidecar/cli/src/serve/protocol.rs. To update it, run `ECHO_UPDATE_SNAPSHOTS=1 cargo test protocol`.
"""

from __future__ import annotations

from typing import List, Literal, Optional, Protocol, TypedDict

from .request import ActionRequest, DotsRequest, Request, TmuxRequest

VERSION = 6

ApprovalDecision = Literal["approve", "allow_for_turn", "allow_for_chat", "allow_for_project", "save_and_run", "reject"]
Direction = Literal["undo", "redo", "undo_revert", "undo_past_conflicts"]
ReviewScope = Literal["chat", "turn"]
ViewCommand = Literal["list_models", "list_prompts", "list_sessions", "show_diff", "new_chat", "clear_chat", "exit"]
BoardAction = Literal["pause", "resume", "cancel", "apply"]
Control = Literal["pause", "resume", "cancel"]
ThreadView = Literal["rendered", "raw"]
ConnectionState = Literal["connecting", "connected", "reconnecting", "offline"]
SuggestedAction = Literal[
    "use_private_server",
    "reconnect",
    "implement",
    "pass_reports",
    "retry",
    "reject_with_message",
]


class Greeting(TypedDict):
    protocol: int
    version: str


class Folder(TypedDict):
    path: str
    folder_exclude_patterns: list[str]
    file_exclude_patterns: list[str]


class Focus(TypedDict):
    path: str
    line: int
    # The first and the last selected line.
    selection: list[int] | None


class Preview(TypedDict):
    title: str
    warnings: list[str]
    # `None` for a request that is not about a file.
    path: str | None
    # The unified diff, or the whole request.
    diff: str
    # `None` if only `diff` shows the change faithfully.
    comparison: Comparison | None


class Comparison(TypedDict):
    old: str
    new: str
    # The first row of `new` that differs, from 0.
    row: int
    hunk_count: int


class Model(TypedDict):
    id: str
    name: str
    efforts: list[str]


class Completion(TypedDict):
    # It starts with any quote and root that were typed, because the editor filters the labels by the typed text.
    label: str
    # The root of a path, or the file of a symbol.
    note: str
    # The text that replaces the typed `@…`.
    text: str


class LinkTarget(TypedDict):
    # Its scheme is http or https.
    url: str | None
    # If there are several, the user chooses one.
    locations: list[Location]


class Location(TypedDict):
    label: str
    path: str
    line: int


class Review(TypedDict):
    text: str
    hunks: list[ReviewHunk]


class ReviewHunk(TypedDict):
    id: str
    # Its first row in the text, from 0.
    row: int
    # The name of its file, as the text shows it.
    file: str
    # `None` for a deleted file.
    path: str | None
    line: int
    # Such as `@src/a.py#L3-L5`, for a comment on it.
    reference: str


class FileMarks(TypedDict):
    # In the order of the file.
    marks: list[Mark]


class Mark(TypedDict):
    id: str
    # The offsets, in code points, of each run of changed lines. A run is empty where lines were only removed.
    spans: list[list[int]]
    # Such as `+2 −1`.
    label: str
    # The first of the lines that it removed.
    removed_lines: list[str]
    reference: str


class PastPrompt(TypedDict):
    turn: str
    text: str


class Submission(TypedDict):
    has_started_turn: bool
    view_command: ViewCommand | None
    # The id of a session to open.
    session: str | None


class CommandUsage(TypedDict):
    name: str
    arguments: str
    description: str


class Board(TypedDict):
    text: str
    runs: list[BoardRun]


class BoardRun(TypedDict):
    id: str
    # Its first row in the text, from 0.
    row: int
    # The actions that this chat can perform on the run.
    actions: list[BoardAction]
    workers: list[str]


class UndoReport(TypedDict):
    # The files that were changed. Unless `is_applied`, the files that would be.
    files: list[str]
    # A message for each file that is left unchanged because of a conflict.
    conflicts: list[str]
    # The descriptions of the irreversible steps, such as commands outside the sandbox.
    not_covered: list[str]
    # Whether an earlier turn was undone, because the last turn had no changes.
    is_earlier_turn: bool
    # The reasons to doubt that the user expects this result, such as another git `HEAD`.
    warnings: list[str]
    # The files that something else has already restored.
    already_restored: list[str]
    # Whether it cancels a revert.
    cancels_revert: bool
    is_applied: bool


class ThreadPage(TypedDict):
    threads: list[ThreadSummary]
    next: str | None


class ThreadSummary(TypedDict):
    id: str
    title: str
    # A path on the server.
    folder: str
    # `None` unless echo created the thread.
    workspace: str | None
    is_active: bool


class TmuxWorker(TypedDict):
    # The job's id.
    job: str
    worker: str
    title: str
    # The outcome of the newest report, or `working`.
    state: str


class SessionSummary(TypedDict):
    id: str
    title: str
    provider: str
    # Milliseconds since 1970.
    updated: int
    age: str
    archived: bool
    # In the result of a search, the text around the newest match in a message.
    excerpt: str


class ProviderSummary(TypedDict):
    id: str
    name: str
    warnings: list[str]


class OpenFile(TypedDict):
    buffer: int
    path: str
    dirty: bool
    version: int
    # In characters.
    size: int


class BufferText(TypedDict):
    text: str
    version: int
    dirty: bool


class BufferEdit(TypedDict):
    start: int
    end: int
    text: str


class DiagnosticReport(TypedDict):
    # The names of the packages that were read. Empty if none is installed.
    sources: list[str]
    # The open files that a language server or a linter checks.
    checked_paths: list[str]
    diagnostics: list[Diagnostic]


class Diagnostic(TypedDict):
    path: str
    # From 1.
    line: int
    is_error: bool
    message: str


class ChatUpdate(TypedDict, total=False):
    patch: Patch
    status: Status
    # `null` closes the dialog.
    dialog: Dialog | None
    # Texts to put back into the prompt.
    returned: list[str]
    # Whether open reviews and marks may be out of date.
    is_review_stale: bool
    has_turn_ended: bool


class Patch(TypedDict):
    splices: list[Splice]
    # If set, erase everything except this many code points at the end.
    keep: int | None
    prepend: str
    # The regions to fold, each as the distance of its start from the end of the buffer, and its length.
    folds: list[list[int]]


class Splice(TypedDict):
    # The number of code points after the replaced range.
    from_end: int
    # The number of code points in the replaced range.
    remove: int
    text: str


class Status(TypedDict):
    session: str
    # Whether there is something to resume yet.
    is_stored: bool
    title: str
    line: str
    link: ConnectionState
    tokens: int
    is_busy: bool
    is_planning: bool
    needs_user: bool
    has_earlier: bool
    # Whether the transcript ends with a turn that changed files, and that has not been undone.
    has_turn_changes: bool
    queue: list[WaitingMessage]
    attachments: list[str]
    # The running background jobs.
    jobs: list[JobSummary]
    offers: list[SuggestedAction]


class WaitingMessage(TypedDict):
    id: str
    text: str
    # A steering message that was already sent cannot be withdrawn.
    is_editable: bool


class JobSummary(TypedDict):
    id: str
    command: str


class Dialog(TypedDict):
    title: str
    sections: list[Section]
    # Empty for questions.
    buttons: list[Button]
    questions: list[Question]
    # Whether an editor should show it in a tab: it changes files, or is too long for a small panel.
    needs_tab: bool


class Section(TypedDict):
    # A decision names its section ids, so it never covers a section that arrived after the user looked.
    id: int
    text: str
    # Whether it is neither a command nor a protected change. `--approve edits` approves only these.
    is_routine: bool
    # Whether only the user may answer it, and no `--approve` option.
    needs_person: bool
    # The title of each file, if it is a change to several. It is then the only section of its dialog.
    files: list[str]


class Button(TypedDict):
    verdict: ApprovalDecision
    label: str


class Question(TypedDict):
    text: str
    options: list[Choice]
    # Whether the user may type an answer that is not among the options.
    takes_text: bool


class Choice(TypedDict):
    label: str
    description: str


class HelloRequest(Request[Greeting]):
    """Must be the first request. Fails unless `protocol` is the sidecar's version."""

    def __init__(self, *, protocol: int) -> None:
        super().__init__("hello", protocol=protocol)


class OpenRequest(Request[str]):
    """Opens a new chat, or resumes a session. Returns the session's id."""

    def __init__(self, *, folders: list[Folder], resume: str | None, provider: str | None, reattach: bool) -> None:
        super().__init__("open", folders=folders, resume=resume, provider=provider, reattach=reattach)


class CloseRequest(Request[None]):
    def __init__(self) -> None:
        super().__init__("close")


class SubmitRequest(Request[Submission]):
    """Handles the text of the prompt: a slash command, a `!` command, or a message as for the action `send`."""

    def __init__(self, *, text: str, queue: bool, focus: Focus | None) -> None:
        super().__init__("submit", text=text, queue=queue, focus=focus)


class SlashCommandsRequest(Request[List[CommandUsage]]):
    def __init__(self) -> None:
        super().__init__("slash_commands")


class CodeBlockRequest(Request[Optional[str]]):
    """Returns the code block at or above the position `from_end` code points before the end of the transcript."""

    def __init__(self, *, from_end: int) -> None:
        super().__init__("code_block", from_end=from_end)


class DeleteSessionRequest(Request[str]):
    """Deletes a chat that is not open. Returns what happened, for the user."""

    def __init__(self, *, folders: list[Folder], session: str) -> None:
        super().__init__("delete_session", folders=folders, session=session)


class SessionsRequest(Request[List[SessionSummary]]):
    """Lists the chats that can be resumed, or those that have the text `search`."""

    def __init__(self, *, folders: list[Folder], search: str | None) -> None:
        super().__init__("sessions", folders=folders, search=search)


class PermissionsRequest(Request[List[str]]):
    """Returns one line for each permission of these folders. With `reset`, they are first forgotten."""

    def __init__(self, *, folders: list[Folder], reset: bool) -> None:
        super().__init__("permissions", folders=folders, reset=reset)


class FileSavedRequest(Request[None]):
    """The editor has saved a file. A command that is running did not make that change."""

    def __init__(self, *, path: str) -> None:
        super().__init__("file_saved", path=path)


class ProvidersRequest(Request[List[ProviderSummary]]):
    """Lists the enabled agents."""

    def __init__(self) -> None:
        super().__init__("providers")


class SendAction(ActionRequest[None]):
    """Starts a turn. While one runs, steers it, or with `queue` waits for its end."""

    def __init__(self, *, text: str, queue: bool, focus: Focus | None) -> None:
        super().__init__("send", text=text, queue=queue, focus=focus)


class EditSelectionAction(ActionRequest[None]):
    """Starts a turn that changes the selected lines of `focus`."""

    def __init__(self, *, instruction: str, focus: Focus) -> None:
        super().__init__("edit_selection", instruction=instruction, focus=focus)


class FixProblemsAction(ActionRequest[None]):
    """Starts a turn about the editor's diagnostics, and about `build_output` if that build failed."""

    def __init__(self, *, build_output: str, focus: Focus | None) -> None:
        super().__init__("fix_problems", build_output=build_output, focus=focus)


class UnqueueAction(ActionRequest[None]):
    """Takes a waiting message back into the prompt."""

    def __init__(self, *, message: str) -> None:
        super().__init__("unqueue", message=message)


class StopAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("stop")


class RetryAction(ActionRequest[List[str]]):
    """Starts the failed turn again. If its message had gone back to the prompt, returns that text."""

    def __init__(self) -> None:
        super().__init__("retry")


class RunCommandAction(ActionRequest[None]):
    """Runs a command as the user, and attaches its output to the next message."""

    def __init__(self, *, script: str) -> None:
        super().__init__("run_command", script=script)


class CompactAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("compact")


class ReconnectAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("reconnect")


class UsePrivateServerAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("use_private_server")


class DecideAction(ActionRequest[None]):
    def __init__(self, *, ids: list[int], decision: ApprovalDecision, note: str, rejected_files: list[int]) -> None:
        super().__init__("decide", ids=ids, decision=decision, note=note, rejected_files=rejected_files)


class PreviewAction(ActionRequest[Optional[Preview]]):
    """Returns the file at `index` of the section `id`, or `None` if that has been answered."""

    def __init__(self, *, id: int, index: int) -> None:
        super().__init__("preview", id=id, index=index)


class AnswerAction(ActionRequest[None]):
    """`None` dismisses the questions."""

    def __init__(self, *, id: int, answers: list[str] | None) -> None:
        super().__init__("answer", id=id, answers=answers)


class RejectWithMessageAction(ActionRequest[None]):
    """Rejects the open approvals, with the messages that were sent during them as the note."""

    def __init__(self) -> None:
        super().__init__("reject_with_message")


class WithdrawGrantsAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("withdraw_grants")


class StopJobAction(ActionRequest[None]):
    def __init__(self, *, job: str) -> None:
        super().__init__("stop_job", job=job)


class SetFoldersAction(ActionRequest[None]):
    def __init__(self, *, folders: list[Folder]) -> None:
        super().__init__("set_folders", folders=folders)


class SetDraftAction(ActionRequest[None]):
    def __init__(self, *, text: str) -> None:
        super().__init__("set_draft", text=text)


class SetPlanningAction(ActionRequest[None]):
    def __init__(self, *, on: bool) -> None:
        super().__init__("set_planning", on=on)


class ImplementAction(ActionRequest[None]):
    """`plan` is the user's version of the plan."""

    def __init__(self, *, plan: str | None) -> None:
        super().__init__("implement", plan=plan)


class EditPlanAction(ActionRequest[None]):
    """Puts the plan in the prompt."""

    def __init__(self) -> None:
        super().__init__("edit_plan")


class PassReportsAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("pass_reports")


class ModelsAction(ActionRequest[List[Model]]):
    def __init__(self) -> None:
        super().__init__("models")


class SetModelAction(ActionRequest[None]):
    def __init__(self, *, model: str | None, effort: str | None, is_unlisted: bool) -> None:
        super().__init__("set_model", model=model, effort=effort, is_unlisted=is_unlisted)


class CompleteAction(ActionRequest[List[Completion]]):
    def __init__(self, *, query: str, open: list[str]) -> None:
        super().__init__("complete", query=query, open=open)


class MentionAction(ActionRequest[None]):
    """Puts references to these files and folders in the prompt. A file outside the workspace is attached instead."""

    def __init__(self, *, paths: list[str]) -> None:
        super().__init__("mention", paths=paths)


class AttachSelectionAction(ActionRequest[None]):
    def __init__(self, *, path: str | None, first_line: int, last_line: int, text: str) -> None:
        super().__init__("attach_selection", path=path, first_line=first_line, last_line=last_line, text=text)


class AttachBuildOutputAction(ActionRequest[None]):
    def __init__(self, *, text: str) -> None:
        super().__init__("attach_build_output", text=text)


class AttachInputAction(ActionRequest[None]):
    """Attaches what was piped to the command line."""

    def __init__(self, *, text: str) -> None:
        super().__init__("attach_input", text=text)


class AttachImageAction(ActionRequest[None]):
    def __init__(self, *, path: str) -> None:
        super().__init__("attach_image", path=path)


class ClearAttachmentsAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("clear_attachments")


class PromptHistoryAction(ActionRequest[List[str]]):
    def __init__(self) -> None:
        super().__init__("prompt_history")


class LocateAction(ActionRequest[LinkTarget]):
    """Finds the file or URL at `column` of a line of the transcript, or else the first one in it."""

    def __init__(self, *, line: str, column: int, or_first: bool) -> None:
        super().__init__("locate", line=line, column=column, or_first=or_first)


class StepHistoryAction(ActionRequest[None]):
    def __init__(self, *, direction: Direction) -> None:
        super().__init__("step_history", direction=direction)


class ReviewAction(ActionRequest[Review]):
    def __init__(self, *, scope: ReviewScope) -> None:
        super().__init__("review", scope=scope)


class MarksAction(ActionRequest[List[FileMarks]]):
    """Returns, for each of these open files, the hunks of the whole chat that await review."""

    def __init__(self, *, paths: list[str]) -> None:
        super().__init__("marks", paths=paths)


class KeepAction(ActionRequest[Review]):
    def __init__(self, *, scope: ReviewScope, hunks: list[str]) -> None:
        super().__init__("keep", scope=scope, hunks=hunks)


class RevertAction(ActionRequest[Review]):
    def __init__(self, *, scope: ReviewScope, hunks: list[str]) -> None:
        super().__init__("revert", scope=scope, hunks=hunks)


class UndoRevertAction(ActionRequest[Review]):
    """Cancels the newest revert, from within a review."""

    def __init__(self, *, scope: ReviewScope) -> None:
        super().__init__("undo_revert", scope=scope)


class LoadEarlierAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("load_earlier")


class PastPromptsAction(ActionRequest[List[PastPrompt]]):
    def __init__(self) -> None:
        super().__init__("past_prompts")


class RewindAction(ActionRequest[None]):
    def __init__(self, *, turn: str, undo_files: bool) -> None:
        super().__init__("rewind", turn=turn, undo_files=undo_files)


class ForkAction(ActionRequest[str]):
    """Stores a copy of the chat, and returns its session id."""

    def __init__(self) -> None:
        super().__init__("fork")


class RenameAction(ActionRequest[None]):
    def __init__(self, *, title: str) -> None:
        super().__init__("rename", title=title)


class ArchiveAction(ActionRequest[None]):
    def __init__(self) -> None:
        super().__init__("archive")


class ExportAction(ActionRequest[str]):
    def __init__(self) -> None:
        super().__init__("export")


class BoardDotsTask(DotsRequest[Board]):
    """Returns this workspace's runs as text, with the actions for each."""

    def __init__(self) -> None:
        super().__init__("board")


class ControlDotsTask(DotsRequest[None]):
    def __init__(self, *, run: str, control: Control) -> None:
        super().__init__("control", run=run, control=control)


class ApplyDotsTask(DotsRequest[UndoReport]):
    """Merges the worktrees of a run into the user's files."""

    def __init__(self, *, run: str) -> None:
        super().__init__("apply", run=run)


class TranscriptDotsTask(DotsRequest[str]):
    """Returns a worker's conversation as Markdown."""

    def __init__(self, *, run: str, worker: str) -> None:
        super().__init__("transcript", run=run, worker=worker)


class ThreadsDotsTask(DotsRequest[ThreadPage]):
    """Returns a page of the threads on the agent's server."""

    def __init__(self, *, search: str | None, cursor: str | None) -> None:
        super().__init__("threads", search=search, cursor=cursor)


class ReadThreadDotsTask(DotsRequest[str]):
    def __init__(self, *, thread: str, view: ThreadView) -> None:
        super().__init__("read_thread", thread=thread, view=view)


class HandOverDotsTask(DotsRequest[None]):
    """Asks the chat's planner to continue a thread in a worker."""

    def __init__(self, *, thread: str, goal: str) -> None:
        super().__init__("hand_over", thread=thread, goal=goal)


class DispatchTmuxTask(TmuxRequest[None]):
    """Starts a worker with the task `text`. `selection` is text from the file at `path`."""

    def __init__(self, *, text: str, path: str | None, selection: str) -> None:
        super().__init__("dispatch", text=text, path=path, selection=selection)


class WorkersTmuxTask(TmuxRequest[List[TmuxWorker]]):
    """Lists the workers that still have a pane."""

    def __init__(self) -> None:
        super().__init__("workers")


class CaptureTmuxTask(TmuxRequest[str]):
    """Returns the text on a worker's screen."""

    def __init__(self, *, job: str) -> None:
        super().__init__("capture", job=job)


class MessageTmuxTask(TmuxRequest[None]):
    def __init__(self, *, job: str, text: str) -> None:
        super().__init__("message", job=job, text=text)


class EndTmuxTask(TmuxRequest[None]):
    """Closes a worker's pane."""

    def __init__(self, *, job: str) -> None:
        super().__init__("end", job=job)


class SidecarRequestHandler(Protocol):
    def list_open_files(self) -> list[OpenFile]: ...

    def read_buffer(self, *, buffer: int) -> BufferText: ...

    def edit_buffer(self, *, buffer: int, version: int, edits: list[BufferEdit], save: bool) -> BufferText:
        """Returns the buffer after the edit. Fails if `version` is stale, or if the view is read-only or loading."""

    def retarget_buffer(self, *, buffer: int, path: str) -> None: ...

    def close_buffer(self, *, buffer: int, version: int) -> None: ...

    def reload_buffer(self, *, buffer: int) -> None: ...

    def read_diagnostics(self, *, paths: list[str]) -> DiagnosticReport:
        """Returns what LSP and SublimeLinter report for `paths`, or for all files if there are none."""


class NotificationHandler(Protocol):
    def update_chat(self, *, chat: int, update: ChatUpdate) -> None: ...

    def refresh_boards(self) -> None:
        """A run has changed, so an open board may be out of date."""
