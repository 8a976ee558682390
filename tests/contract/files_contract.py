"""Files in views, and the sidecar's requests about them."""

import codecs

import sublime
from contract_case import ContractCase, append_text, get_carets
from echo.plugin import buffers
from echo.plugin.commands_context import open_location
from echo.plugin.editing import get_text, move_caret
from echo.plugin.sidecar import RequestRejectedError


def list_open_entries(view):
    return [file for file in buffers.list_open_files() if file["buffer"] == view.buffer_id()]


def replace_range(view, start, end, text, save=False):
    edits = [{"start": start, "end": end, "text": text}]
    return buffers.edit_buffer(view.buffer_id(), view.change_count(), edits, save)


class Encodings(ContractCase):
    def check_round_trip(self, bom, codec, line_ending, names):
        """Checks that the buffer holds the normalized text, which the sidecar hashes.

        Also checks that saving restores the file's BOM, encoding and line endings.
        """
        view = yield from self.open_file(bom + f"é漢{line_ending}old{line_ending}".encode(codec))
        self.assertEqual((get_text(view), view.encoding(), view.line_endings()), ("é漢\nold\n", *names))
        buffer_state = replace_range(view, 3, 6, "😀\nnew", save=True)
        self.assertEqual(buffer_state, {"text": "é漢\n😀\nnew\n", "version": view.change_count(), "dirty": False})
        expected_bytes = bom + f"é漢{line_ending}😀{line_ending}new{line_ending}".encode(codec)
        self.assertEqual((self.directory / "file.txt").read_bytes(), expected_bytes)

    def test_utf_8(self):
        yield from self.check_round_trip(b"", "utf-8", "\n", ("UTF-8", "Unix"))

    def test_crlf(self):
        yield from self.check_round_trip(b"", "utf-8", "\r\n", ("UTF-8", "Windows"))

    def test_utf_8_with_a_bom(self):
        yield from self.check_round_trip(codecs.BOM_UTF8, "utf-8", "\n", ("UTF-8 with BOM", "Unix"))

    def test_utf_16(self):
        yield from self.check_round_trip(codecs.BOM_UTF16_LE, "utf-16-le", "\r\n", ("UTF-16 LE with BOM", "Windows"))

    def test_mixed_line_endings_become_line_feeds(self):
        view = yield from self.open_file(b"a\r\nb\nc\r\n")
        self.assertEqual(get_text(view), "a\nb\nc\n")

    def test_a_new_view_has_no_encoding(self):
        self.assertEqual(self.create_view().encoding(), "Undefined")

    def test_a_binary_file_is_shown_in_hex(self):
        view = yield from self.open_file(b"\0\1\2\0\0\0\xff\xfe" * 64)
        self.assertEqual(view.encoding(), "Hexadecimal")
        self.assertEqual(get_text(view)[:9], "0001 0200")


class Views(ContractCase):
    def test_a_file_is_listed_once_it_has_loaded(self):
        path = self.write_file(b"text\n")
        view = self.window.open_file(str(path))
        self.assertIn([file["size"] for file in list_open_entries(view)], ([], [5]))
        yield lambda: not view.is_loading()
        file = {"buffer": view.buffer_id(), "path": str(path), "dirty": False, "version": view.change_count()}
        self.assertEqual(list_open_entries(view), [{**file, "size": 5}])

    def test_a_file_that_is_loading_is_never_read_as_empty(self):
        view = self.window.open_file(str(self.write_file(b"text\n")))
        try:
            self.assertEqual(buffers.read_buffer(view.buffer_id())["text"], "text\n")
        except RequestRejectedError as error:
            self.assertIn("still loading", str(error))
        yield lambda: not view.is_loading()

    def test_a_preview_is_listed(self):
        view = yield from self.open_file(b"text\n", sublime.NewFileFlags.TRANSIENT)
        self.assertEqual(len(list_open_entries(view)), 1)

    def test_clones_are_one_buffer(self):
        view = yield from self.open_file(b"text\n")
        clone = yield from self.clone_view(view)
        append_text(clone, "more")
        self.assertEqual(view.buffer_id(), clone.buffer_id())
        self.assertEqual(view.change_count(), clone.change_count())
        self.assertEqual(get_text(view), "text\nmore")
        self.assertEqual([file["dirty"] for file in list_open_entries(view)], [True])

    def test_a_scratch_view_is_never_dirty_and_closes_without_asking(self):
        view = self.create_view("text")
        self.assertTrue(view.is_dirty())
        view.set_scratch(True)
        self.assertFalse(view.is_dirty())
        view.close()
        yield lambda: not view.is_valid()
        self.assertTrue(view)
        self.assertIsNone(view.window())

    def test_handles_are_equal_but_not_identical(self):
        view = self.create_view()
        self.assertEqual(self.window.active_view(), view)
        self.assertEqual(view.window(), self.window)
        self.assertIsNot(self.window.active_view(), view)

    def test_a_location_opens_at_its_line(self):
        path = str(self.write_file(b"one\ntwo\n"))
        open_location(self.window, path, 2)
        view = self.window.active_view()
        yield lambda: not view.is_loading() and get_carets(view) == [(4, 4)]
        self.assertEqual(view.file_name(), path)


class Requests(ContractCase):
    def test_several_edits_are_one_unsaved_undo_step(self):
        view = yield from self.open_file("😀 one\ntwo\n".encode())
        edits = [{"start": 2, "end": 5, "text": "1"}, {"start": 6, "end": 6, "text": "new\n"}]
        buffer_state = buffers.edit_buffer(view.buffer_id(), view.change_count(), edits, False)
        self.assertEqual(buffer_state["text"], "😀 1\nnew\ntwo\n")
        self.assertIs(buffer_state["dirty"], True)
        self.assertEqual((self.directory / "file.txt").read_bytes(), "😀 one\ntwo\n".encode())
        view.run_command("undo")
        self.assertEqual(buffers.read_buffer(view.buffer_id())["text"], "😀 one\ntwo\n")

    def test_a_caret_in_replaced_text_stays_a_caret(self):
        view = self.create_view("one two three")
        move_caret(view, 5)
        replace_range(view, 4, 7, "TWO")
        self.assertIn(get_carets(view), ([(4, 4)], [(7, 7)]))

    def test_an_edit_with_a_stale_version_is_refused(self):
        view = self.create_view("old")
        stale_version = view.change_count()
        append_text(view, " and mine")
        with self.assertRaisesRegex(RequestRejectedError, "just changed"):
            buffers.edit_buffer(view.buffer_id(), stale_version, [{"start": 0, "end": 3, "text": "new"}], False)
        self.assertEqual(get_text(view), "old and mine")

    def test_an_edit_to_a_read_only_view_is_refused(self):
        view = self.create_view("old")
        view.set_read_only(True)
        with self.assertRaisesRegex(RequestRejectedError, "read-only"):
            replace_range(view, 0, 3, "new")
        self.assertEqual(get_text(view), "old")

    def test_reading_a_closed_buffer_is_refused(self):
        view = self.create_view("old")
        view.set_read_only(True)
        buffer_id = view.buffer_id()
        buffers.close_buffer(buffer_id, view.change_count())
        yield lambda: not view.is_valid()
        with self.assertRaisesRegex(RequestRejectedError, "closed"):
            buffers.read_buffer(buffer_id)

    def test_tabs_survive_and_an_inherited_setting_stays_inherited(self):
        self.set_preference("translate_tabs_to_spaces", True)
        view = self.create_view()
        yield lambda: view.settings().get("translate_tabs_to_spaces")
        self.assertEqual(replace_range(view, 0, 0, "\ta\tb")["text"], "\ta\tb")
        self.assertTrue(view.settings().get("translate_tabs_to_spaces"))
        self.set_preference("translate_tabs_to_spaces", False)
        yield lambda: not view.settings().get("translate_tabs_to_spaces")

    def test_tabs_survive_and_the_views_own_setting_stays(self):
        view = self.create_view()
        view.settings().set("translate_tabs_to_spaces", True)
        self.assertEqual(replace_range(view, 0, 0, "\ta\tb")["text"], "\ta\tb")
        self.assertTrue(view.settings().get("translate_tabs_to_spaces"))

    def test_a_retargeted_tab_saves_to_the_new_path(self):
        view = yield from self.open_file(b"old\n")
        moved_path = self.directory / "moved.txt"
        (self.directory / "file.txt").rename(moved_path)
        buffers.retarget_buffer(view.buffer_id(), str(moved_path))
        self.assertEqual(
            [(file["path"], file["dirty"]) for file in list_open_entries(view)], [(str(moved_path), False)]
        )
        replace_range(view, 0, 3, "new", save=True)
        self.assertEqual({path.name: path.read_bytes() for path in self.directory.iterdir()}, {"moved.txt": b"new\n"})

    def test_the_tabs_of_a_deleted_file_close_without_asking_unless_it_has_changed(self):
        view = yield from self.open_file(b"text\n")
        clone = yield from self.clone_view(view)
        (self.directory / "file.txt").unlink()
        buffers.close_buffer(view.buffer_id(), view.change_count() - 1)
        self.assertTrue(view.is_valid() and not view.is_scratch())
        buffers.close_buffer(view.buffer_id(), view.change_count())
        yield lambda: not view.is_valid() and not clone.is_valid()

    def test_only_a_clean_tab_is_reloaded(self):
        view = yield from self.open_file(b"old\n")
        self.write_file(b"newer\n")
        buffers.reload_buffer(view.buffer_id())
        yield lambda: not view.is_loading() and get_text(view) == "newer\n"
        self.assertFalse(view.is_dirty())
        append_text(view, "mine")
        buffers.reload_buffer(view.buffer_id())
        self.assertIs(view.is_loading(), False)
        self.assertEqual(get_text(view), "newer\nmine")
