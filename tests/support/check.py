"""Reading what `cmspop check` prints."""

from tests.support.commands import cmspop


def check(*arguments, **options):
    """The exit code, and for each subject its verdict and detail."""
    done = cmspop("check", *arguments, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    lines = done.stdout.splitlines()
    findings = {line[8:30].strip(): f"{line[:8].strip()} {line[31:]}" for line in lines}
    assert len(set(lines)) == len(lines), done.stdout
    return done.returncode, findings
