import signal
import subprocess
import sys

import pytest

from hoggfit.jobs.painter import Painter, draw_ladder, draw_model


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_background_process_writes_the_same_files(ladder_of, tmp_path):
    ladder = ladder_of("y ~ x", models="ols,normal")
    fits, design, here, there = ladder.fits, ladder.problem.design, tmp_path / "here", tmp_path / "there"
    with Painter() as painter:
        drawings = [painter.model(fit, design, there / name) for name, fit in fits.items()]
        drawings.append(painter.ladder(ladder.summary, fits, design, there))
    assert [drawing.exception(timeout=0) for drawing in drawings] == [None] * 3
    for name, fit in fits.items():
        draw_model(fit, design, here / name, fits["ols"])
    draw_ladder(ladder.summary, fits, design, here)
    assert contents(there) == contents(here)


def test_a_fault_reaches_its_future_and_drawing_goes_on(fit_of, tmp_path):
    fit, design = fit_of("y ~ x", "ols")
    (tmp_path / "taken").touch()
    with Painter() as painter:
        assert isinstance(painter.ladder({}, {}, design, tmp_path).exception(), KeyError)
        assert "FileExistsError" in str(painter.model(fit, design, tmp_path / "taken").exception())
        painter.model(fit, design, tmp_path).result()
        painter._process.kill()
        assert "has stopped" in str(painter.model(fit, design, tmp_path).exception(timeout=30))
    assert (tmp_path / "fit.png").is_file()


def test_an_interrupt_abandons_what_is_queued(fit_of, tmp_path):
    fit, design = fit_of("y ~ x", "ols")
    with pytest.raises(KeyboardInterrupt), Painter() as painter:
        painter._process.send_signal(signal.SIGSTOP)
        drawings = [painter.model(fit, design, tmp_path) for _ in range(3)]
        raise KeyboardInterrupt
    assert drawings[-1].cancelled()
    assert painter._process.returncode == -signal.SIGKILL


def test_starting_is_light_and_the_process_does_not_outlive_a_killed_job(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import os, sys\nfrom hoggfit.jobs.painter import Painter\npainter = Painter()\n"
        "print(sorted({'numpy', 'matplotlib'} & set(sys.modules)), flush=True)\nos.kill(os.getpid(), 9)\n"
    )
    # The painter shares the job's stderr, so this returns only once both have ended.
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, "[]\n", "")


def test_rendering_imports_nothing_heavy():
    code = "import sys, hoggfit.jobs.easel; print(sorted({'pandas', 'scipy', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
