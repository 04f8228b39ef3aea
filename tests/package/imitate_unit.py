"""imitate_unit.py UNIT INSTANCE: becomes the unit's ExecStart, as systemd would set it up.

It needs root, and a mount namespace of its own. What takes cgroups is left out.
"""

import ctypes
import errno
import os
import pwd
import shlex
import socket
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, READ_ONLY = 442, -100, 0x8000, 1
ALLOW, ERRNO, EQUALS = 0x7FFF0000, 0x50000, 4
# The calls that these turn off, besides what they do to mounts and capabilities.
IMPLIED = {
    "RestrictNamespaces": "unshare setns clone3",
    "ProtectHostname": "sethostname setdomainname",
    "ProtectKernelLogs": "syslog",
    "RestrictSUIDSGID": "openat2",
}


def read_unit(path, instance):
    unit = defaultdict(list)
    for line in Path(path).read_text().splitlines():
        if "=" in line and not line.startswith("#"):
            key, value = line.split("=", 1)
            unit[key].append(value.replace("%i", instance))
    return unit


def mount(*words):
    subprocess.run(["mount", *words], check=True)


def set_read_only(path, is_so):
    attributes = (ctypes.c_uint64 * 4)(READ_ONLY * is_so, READ_ONLY * (not is_so))
    code = LIBC.syscall(MOUNT_SETATTR, AT_FDCWD, path.encode(), AT_RECURSIVE, attributes, 32)
    assert code == 0, (path, os.strerror(ctypes.get_errno()))


def set_up_folders(unit, user):
    writable = ["/dev", "/proc"]
    for kind, parent in ("Runtime", "/run"), ("Cache", "/var/cache"):
        path = f"{parent}/{unit[kind + 'Directory'][0]}"
        os.makedirs(path, exist_ok=True)
        os.chmod(path, int(unit[kind + "DirectoryMode"][0], 8))
        os.chown(path, user.pw_uid, user.pw_gid)
        mount("--bind", path, path)
        os.environ[kind.upper() + "_DIRECTORY"] = path
        writable.append(path)
    assert unit["ProtectSystem"] + unit["PrivateTmp"] + unit["ProtectHome"] == [
        "strict",
        "yes",
        "yes",
    ]
    mount("-t", "proc", "-o", f"hidepid={unit['ProtectProc'][0]}", "proc", "/proc")
    for path in "/tmp", "/var/tmp":
        mount("-t", "tmpfs", "tmpfs", path)
        writable.append(path)
    for path in filter(os.path.exists, ["/home", "/root"]):
        mount("-t", "tmpfs", "-o", "mode=0", "tmpfs", path)
    set_read_only("/", True)
    for path in writable:
        set_read_only(path, False)


def calls_in(words, groups):
    return {
        call
        for word in words
        for call in (calls_in(groups[word], groups) if word in groups else [word])
    }


def allowed_calls(unit):
    groups, name = {}, None
    for line in subprocess.check_output(
        ["systemd-analyze", "syscall-filter"], text=True
    ).splitlines():
        if line.startswith(("@", "#")):
            groups[name := line] = []
        elif line.strip() and "#" not in line:
            groups[name].append(line.strip())
    allowed = calls_in(["@default"], groups)
    for value in unit["SystemCallFilter"]:
        calls = calls_in(value.lstrip("~").split(), groups)
        allowed = allowed - calls if value.startswith("~") else allowed | calls
    return allowed - {call for key, calls in IMPLIED.items() if unit[key] for call in calls.split()}


def make_filters(unit, seccomp):
    seccomp.seccomp_init.restype = ctypes.c_void_p

    def add(rules, action, call, *condition):
        number = seccomp.seccomp_syscall_resolve_name(call.encode())
        compared = (ctypes.c_uint64 * 3)(*condition)
        if number >= 0:
            assert not seccomp.seccomp_rule_add_array(
                rules, action, number, bool(condition), compared
            )

    families = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
    wanted = {getattr(socket, name) for name in unit["RestrictAddressFamilies"][0].split()}
    for family in set(range(64)) - wanted:
        add(families, ERRNO | errno.EAFNOSUPPORT, "socket", EQUALS << 32, family)
    refusal = ERRNO | getattr(errno, unit["SystemCallErrorNumber"][0])
    calls = ctypes.c_void_p(seccomp.seccomp_init(refusal))
    for call in allowed_calls(unit):
        add(calls, ALLOW, call)
    for call in "clone3", "openat2":
        add(calls, ERRNO | errno.ENOSYS, call)
    return families, calls


def main(path, instance):
    unit = read_unit(path, instance)
    user = pwd.getpwnam(unit["User"][0])
    seccomp = ctypes.CDLL("libseccomp.so.2")
    filters = make_filters(unit, seccomp)
    set_up_folders(unit, user)
    os.chdir("/")
    os.umask(int(unit["UMask"][0], 8))
    assert unit["CapabilityBoundingSet"] + unit["NoNewPrivileges"] == ["", "yes"]
    for capability in range(64):
        LIBC.prctl(24, ctypes.c_ulong(capability), 0, 0, 0)  # PR_CAPBSET_DROP
    os.initgroups(user.pw_name, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    for rules in filters:
        assert not seccomp.seccomp_load(rules)
    command = shlex.split(unit["ExecStart"][0])
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
