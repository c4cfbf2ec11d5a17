"""Takes a container engine's `run`, `exec` and `rm`, with a folder per container. It isolates nothing."""

import json
import os
import shutil
import sys

home, verb, *words = sys.argv[1:]
with open(f"{home}/commands", "a") as log:
    log.write(json.dumps([verb, *words]) + "\n")
if verb == "run":
    if "missing" in words:
        sys.exit("No such image: missing")
    os.mkdir(f"{home}/{next(word for word in words if word.startswith('--name='))[7:]}")
elif verb == "exec":
    os.chdir(f"{home}/{words[1]}")
    os.execv(sys.executable, [sys.executable, "-S", *words[3:]])
else:
    for name in words[1:]:
        shutil.rmtree(f"{home}/{name}", ignore_errors=True)
