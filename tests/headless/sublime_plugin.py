"""The base classes of the `sublime_plugin` module."""


class Command:
    def is_enabled(self):
        return True

    def is_visible(self):
        return True

    def is_checked(self):
        return False

    def input(self, args):
        return None


class WindowCommand(Command):
    def __init__(self, window):
        self.window = window


class TextCommand(Command):
    def __init__(self, view):
        self.view = view


class TextInputHandler:
    def name(self):
        return type(self).__name__[: -len("InputHandler")].lower()

    def validate(self, text):
        return True


class EventListener:
    pass
