import importlib.util
import sys

import pytest

SOURCE = "from sapwood.kernels.jit import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
DAMAGES = {
    "emptied": lambda _: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "overwritten": lambda _: b"not a pickle",
    "one part zeroed": lambda content: content[:200] + bytes(50) + content[250:],
}


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, monkeypatch, ending, damage):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (path := tmp_path / "doubling.py").write_text(SOURCE)

    def was_cached():
        spec = importlib.util.spec_from_file_location("doubling", path)
        monkeypatch.setitem(
            sys.modules, "doubling", module := importlib.util.module_from_spec(spec)
        )
        spec.loader.exec_module(module)
        assert module.double(21) == 42
        return bool(module.double.stats.cache_hits)

    assert not was_cached()
    (cached,) = tmp_path.rglob(f"*.{ending}")
    cached.write_bytes(DAMAGES[damage](cached.read_bytes()))
    assert [was_cached(), was_cached()] == [False, True]
