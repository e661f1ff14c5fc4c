"""The one way in which users' files become text."""

import codecs


def decode_text(raw: bytes) -> str:
    """From UTF-8, from UTF-16 with its mark, or else from Windows-1252."""
    try:
        is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")
