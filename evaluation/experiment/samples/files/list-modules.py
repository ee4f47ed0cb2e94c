"""Runs the Flask sample, and prints as JSON which of this machine's files it needs."""
import importlib.util
import json
import site
import socket
import sys
import threading
from pathlib import Path

HERE = Path(__file__).parent
SITES = [folder for folder in site.getsitepackages() if Path(folder).is_dir()]
sys.path += [*SITES, str(HERE)]


def exercise() -> None:
    """Some modules are imported only by the first request that needs them."""
    import app

    server = app.server("127.0.0.1", 0, __file__)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for path, span in [("healthz", ""), ("missing", ""), ("content", ""), ("content", "0-0"), ("content", "999999-")]:
        header = f"Range: bytes={span}\r\n" if span else ""
        with socket.create_connection(server.server_address) as client:
            client.sendall(f"GET /{path} HTTP/1.0\r\nHost: sample\r\n{header}\r\n".encode())
            client.makefile("rb").read()


def loaded_files() -> set[Path]:
    """Takes a package whole, since its error paths import more of it."""
    files = set()
    for module in list(sys.modules.values()):
        path = Path(getattr(module, "__file__", None) or __file__)
        if path.parent != HERE:
            files.update(path.parent.rglob("*.py") if path.name == "__init__.py" else [path])
    # Newer versions read their own number from these.
    for folder in SITES:
        for name in ["[Ff]lask", "[Ww]erkzeug"]:
            for record in ["METADATA", "PKG-INFO"]:
                files.update(Path(folder).glob(f"{name}-[0-9]*-info/{record}"))
    return files


def bytecode_of(source: Path) -> "str | None":
    """The file that Python has compiled `source` to, if that is up to date."""
    if source.suffix != ".py":
        return None
    cache = Path(importlib.util.cache_from_source(source))
    stat = source.stat()
    stamp = b"".join((number % 2**32).to_bytes(4, "little") for number in [0, int(stat.st_mtime), stat.st_size])
    return str(cache) if cache.is_file() and cache.read_bytes()[:16] == importlib.util.MAGIC_NUMBER + stamp else None


exercise()
files = [{"path": str(path), "bytecode": bytecode_of(path)} for path in sorted(loaded_files())]
json.dump({"program": str(Path(sys.executable).resolve()), "sites": SITES, "files": files}, sys.stdout)
