"""Makes seeded random changes to the current folder: random_edits.py SEED COUNT.

The same seed on the same tree makes the same changes. No link leads out of the folder.
"""

import os
import random
import shutil
import sys

NAMES = [b"a", b"b", b"c", b"d e", b"\xff\n\x1b"]
choose = random.Random(int(sys.argv[1]))


def path():
    """Any but the last of its parts is a real folder."""
    result = choose.choice(NAMES)
    while is_folder(result) and choose.random() < 0.7:
        result = os.path.join(result, choose.choice(NAMES))
    return result


def is_folder(place):
    return os.path.isdir(place) and not os.path.islink(place)


def remove(place):
    if is_folder(place):
        shutil.rmtree(place)
    elif os.path.lexists(place):
        os.unlink(place)


def write(place):
    remove(place)
    with open(place, "wb") as file:
        file.write(choose.choice([b"", b"one\ntwo\n", b"no newline", choose.randbytes(70_000)]))


def append(place):
    if os.path.isfile(place) and not os.path.islink(place):
        with open(place, "ab") as file:
            file.write(b"line %d\n" % choose.randrange(100))


def make_folder(place):
    remove(place)
    os.mkdir(place)
    write(os.path.join(place, choose.choice(NAMES)))


def make_empty_folder(place):
    remove(place)
    os.mkdir(place)


def link(place):
    remove(place)
    os.symlink(choose.choice([b"nowhere", b"also nowhere"]), place)


def change_mode(place):
    if os.path.exists(place) and not os.path.islink(place):
        os.chmod(place, choose.choice([0o755, 0o700] if is_folder(place) else [0o644, 0o600]))


def rename(place):
    other = path()
    nested = (other + b"/").startswith(place + b"/") or place.startswith(other + b"/")
    if os.path.lexists(place) and not nested:
        remove(other)
        os.rename(place, other)


EDITS = [remove, write, write, append, append, link, change_mode, rename, rename]
EDITS += [make_folder, make_folder, make_folder, make_empty_folder]
for _ in range(int(sys.argv[2])):
    choose.choice(EDITS)(path())
