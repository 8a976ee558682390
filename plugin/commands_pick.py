"""Choosing a provider, a model, or a message to edit."""

from __future__ import annotations

import sublime_plugin

from .chat_manager import chat_manager
from .commands_chat import EchoChatCommand, open_chat
from .protocol import (
    Model,
    ModelsAction,
    PromptHistoryAction,
    ProvidersRequest,
    ProviderSummary,
    SetModelAction,
    UnqueueAction,
)
from .widgets import show_picker


class EchoProviderCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        def show_choices(providers: list[ProviderSummary]) -> None:
            show_picker(
                self.window,
                "Start a chat with",
                providers,
                lambda provider: (provider["name"], ", ".join(provider["warnings"])),
                lambda provider: chat_manager.create_chat(self.window, provider["id"]),
            )

        chat_manager.get_sidecar().send_request(ProvidersRequest(), show_choices, self.window.status_message)


class EchoModelCommand(sublime_plugin.WindowCommand):
    def run(self) -> None:
        chat = open_chat(self.window)

        def choose_effort(model: Model) -> None:
            def set_effort(effort: str | None) -> None:
                chat.send_request(SetModelAction(model=model["id"], effort=effort, is_unlisted=False))

            if model["efforts"]:
                efforts: list[str | None] = [None, *model["efforts"]]
                show_picker(
                    self.window, "Reasoning effort", efforts, lambda effort: (effort or "default", ""), set_effort
                )
            else:
                set_effort(None)

        def choose_model(models: list[Model]) -> None:
            show_picker(self.window, "Model", models, lambda model: (model["name"], model["id"]), choose_effort)

        chat.send_request(ModelsAction(), choose_model)


class EchoPromptHistoryCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat

        def show_choices(prompts: list[str]) -> None:
            show_picker(
                self.window,
                "Earlier prompts",
                prompts,
                lambda text: (" ".join(text[:200].split()), ""),
                chat.pane.add_to_prompt,
            )

        chat.send_request(PromptHistoryAction(), show_choices)


class EchoEditQueueCommand(EchoChatCommand):
    def run(self) -> None:
        chat = self.chat
        show_picker(
            self.window,
            "Queued messages",
            [message for message in (chat.status["queue"] if chat.status else []) if message["is_editable"]],
            lambda message: (message["text"], ""),
            lambda message: chat.send_request(UnqueueAction(message=message["id"])),
        )
