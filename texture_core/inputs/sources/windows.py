"""When a file last changed on Windows, where ``st_ctime`` is the time of its creation."""

from __future__ import annotations

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _FILE_BASIC_INFO = 0x80, 7, 3, 0
_NO_HANDLE = wintypes.HANDLE(-1).value

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = wintypes.HANDLE


class _BasicInfo(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("created", "accessed", "written", "changed")),
        ("attributes", wintypes.DWORD),
    )


def change_time(location: str) -> int:
    """The file's change time. Unlike the mtime, a copy does not inherit it from its original."""
    opened = _kernel.CreateFileW(
        location, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, 0, None
    )
    if opened == _NO_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    handle, info = wintypes.HANDLE(opened), _BasicInfo()
    # A file system that keeps no such time leaves it at zero.
    _kernel.GetFileInformationByHandleEx(
        handle, _FILE_BASIC_INFO, ctypes.byref(info), ctypes.sizeof(info)
    )
    _kernel.CloseHandle(handle)
    return int(info.changed)
