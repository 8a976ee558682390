"""Helpers that several tests in this directory use."""


def add_extension(environment, body):
    path = environment.directory / "extension.mjs"
    path.write_text(f"import fs from 'node:fs';\nexport default function (pi) {{ {body} }}")
    environment.set_setting("providers.pi.extensions", [str(path)])
