"""What the system can do to a run: fork it, end it, or leave it no disk or memory."""

import errno
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

import betahat as bh
from betahat.output import check_output, replacing

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /proc")
windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks open files")


def run(script, folder):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", dedent(script)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@linux
def test_a_forked_worker_fits_or_names_spawn(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,5\n3,3\n4,9\n")
    script = """
        import multiprocessing, betahat as bh

        def fitting():
            return bh.ols("y ~ x", "d.csv").statistics.nobs

        def checking():
            return len(fit.residuals)

        def forked(work):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try:
                    print(pool.apply_async(work).get(30))
                except bh.BetahatError as error:
                    print("spawn" in str(error))

        bh.ols("y ~ x", {"x": [1.0, 2.0, 3.0], "y": [2.0, 1.0, 5.0]})
        forked(fitting)
        fit = bh.ols("y ~ x", "d.csv")
        forked(fitting)
        forked(checking)
    """
    assert run(script, tmp_path).stdout.split() == ["4", "True", "True"]


@posix
def test_a_disk_without_room_is_one_error_and_keeps_the_old_file(tmp_path):
    names = [f"r.{suffix}" for suffix in ["docx", "xlsx", "html", "tex", "md", "png", "svg", "pdf"]]
    for name in (*names, "model.json", "plot.png"):
        (tmp_path / name).write_text("old")
    script = f"""
        import gc, resource, betahat as bh

        fit = bh.ols("y ~ x", {{"x": [1, 2, 3, 4, 5, 6], "y": [2, 5, 3, 9, 8, 7]}})
        fit.plot("residuals")
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        jobs = [(fit.report, name) for name in {names}] + [(fit.save, "model.json")]
        for write, name in [*jobs, (lambda name: fit.plot("residuals", path=name), "plot.png")]:
            try:
                write(name)
            except bh.BetahatError as error:
                print(name in str(error))
        gc.collect()
    """
    done = run(script, tmp_path)
    assert (done.stdout.split(), done.stderr) == (["True"] * 10, "")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 10


def test_a_full_disk_is_called_so(tmp_path):
    with pytest.raises(bh.BetahatError, match="disk is full"), replacing(tmp_path / "r.md"):
        raise OSError(errno.ENOSPC, "")


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_process_and_leaves_no_draft(tmp_path, name):
    (tmp_path / "a.csv").write_text("old")
    script = f"""
        import signal
        from betahat.output import replacing

        signal.signal(signal.{name}, signal.SIG_DFL)
        with replacing("a.csv") as draft, replacing("b.csv"):
            draft.write_text("half")
            signal.raise_signal(signal.{name})
    """
    assert run(script, tmp_path).returncode == -getattr(signal, name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_writing_leaves_the_signal_handlers_as_they_were(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    with replacing(tmp_path / "a.csv"):
        pass
    assert signal.getsignal(signal.SIGTERM) == before


@linux
def test_a_factor_too_wide_for_the_memory_is_named(tmp_path):
    script = """
        import resource, numpy as np, betahat as bh

        table = {"shop": np.arange(30_000) % 9_840, "y": np.arange(30_000.0)}
        bh.ols("y ~ shop", table)
        held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + 2**31,) * 2)
        bh.ols("y ~ C(shop)", table)
    """
    last = run(script, tmp_path).stderr.splitlines()[-1]
    assert all(words in last for words in ("DataError", "9,840", "GB", "C(shop)"))


@windows
def test_a_target_that_is_open_elsewhere_is_refused_before_and_after_the_work(tmp_path):
    target = tmp_path / "r.xlsx"
    target.write_text("old")
    with target.open():
        with pytest.raises(bh.BetahatError, match="open in another program"):
            check_output(target)
        with pytest.raises(bh.BetahatError, match="open in another program"), replacing(target):
            pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
