"""The plugin's entry point. Sublime loads only the classes that are exported here."""

import sys

# On a reload Sublime runs only this file again, which would leave the old modules in place. Another
# package may import meanwhile, so the names are copied first.
for _name in [name for name in list(sys.modules) if name.startswith(f"{__package__}.plugin")]:
    del sys.modules[_name]

from .plugin.chat_manager import chat_manager
from .plugin.commands_chat import (
    EchoActionCommand,
    EchoDecideCommand,
    EchoPlanModeCommand,
    EchoProposedFileCommand,
    EchoRetryCommand,
    EchoSendCommand,
    EchoShowDialogCommand,
    EchoStartChatCommand,
)
from .plugin.commands_context import (
    EchoAddPathCommand,
    EchoAskAboutSelectionCommand,
    EchoAttachBuildOutputCommand,
    EchoAttachFileCommand,
    EchoAttachImageCommand,
    EchoCopyCodeBlockCommand,
    EchoOpenLinkCommand,
    EchoShareFolderCommand,
)
from .plugin.commands_edit import EchoEditSelectionCommand, EchoFixProblemsCommand
from .plugin.commands_pick import (
    EchoEditQueueCommand,
    EchoModelCommand,
    EchoPromptHistoryCommand,
    EchoProviderCommand,
)
from .plugin.commands_session import (
    EchoArchiveSessionCommand,
    EchoDeleteChatCommand,
    EchoExportSessionCommand,
    EchoForkChatCommand,
    EchoRenameSessionCommand,
    EchoResumeSessionCommand,
    EchoRewindCommand,
    EchoSearchChatsCommand,
)
from .plugin.commands_shell import EchoPermissionsCommand, EchoStopJobCommand
from .plugin.editing import EchoEditCommand
from .plugin.listener import EchoListener
from .plugin.review import EchoReviewChangesCommand, EchoReviewHunkCommand
from .plugin.tmux import EchoDispatchToTmuxCommand, EchoTmuxWorkersCommand
from .plugin.workers import EchoCodexThreadsCommand, EchoWorkersCommand

__all__ = [
    "EchoActionCommand",
    "EchoAddPathCommand",
    "EchoArchiveSessionCommand",
    "EchoAskAboutSelectionCommand",
    "EchoAttachBuildOutputCommand",
    "EchoAttachFileCommand",
    "EchoAttachImageCommand",
    "EchoCodexThreadsCommand",
    "EchoCopyCodeBlockCommand",
    "EchoDecideCommand",
    "EchoDeleteChatCommand",
    "EchoDispatchToTmuxCommand",
    "EchoEditCommand",
    "EchoEditQueueCommand",
    "EchoEditSelectionCommand",
    "EchoExportSessionCommand",
    "EchoFixProblemsCommand",
    "EchoForkChatCommand",
    "EchoListener",
    "EchoModelCommand",
    "EchoOpenLinkCommand",
    "EchoPermissionsCommand",
    "EchoPlanModeCommand",
    "EchoPromptHistoryCommand",
    "EchoProposedFileCommand",
    "EchoProviderCommand",
    "EchoRenameSessionCommand",
    "EchoResumeSessionCommand",
    "EchoRetryCommand",
    "EchoReviewChangesCommand",
    "EchoReviewHunkCommand",
    "EchoRewindCommand",
    "EchoSearchChatsCommand",
    "EchoSendCommand",
    "EchoShareFolderCommand",
    "EchoShowDialogCommand",
    "EchoStartChatCommand",
    "EchoStopJobCommand",
    "EchoTmuxWorkersCommand",
    "EchoWorkersCommand",
    "plugin_loaded",
    "plugin_unloaded",
]


def plugin_loaded() -> None:
    chat_manager.adopt_restored_chats()


def plugin_unloaded() -> None:
    chat_manager.shut_down()
