#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-testpmd as a person uses it: on a terminal."""

import signal
import termios

from drive import PROMPT, TESTPMD, Terminal, column, command, stats, terminal, totals
from programs import run_tests

CTRL_A, CTRL_C, CTRL_D, CTRL_K = "\x01", "\x03", "\x04", "\x0b"
UP, LEFT, BACKSPACE = "\x1b[A", "\x1b[D", "\x7f"


def is_editing(user: Terminal) -> bool:
    return not termios.tcgetattr(user.keyboard)[3] & (termios.ECHO | termios.ICANON)


def choices(user: Terminal, keys: str) -> dict[str, str]:
    """What the keys list, with the help beside each. The line is then cleared."""
    user.press(keys)
    user.expect("\n")
    lines = user.expect(PROMPT).splitlines()[:-1]
    user.press(CTRL_A + CTRL_K + "\r")
    user.reply()
    return {word: rest.strip() for word, _, rest in (line[1:].partition(" ") for line in lines)}


def test_with_no_options_it_is_ready_for_start() -> None:
    with terminal([TESTPMD]) as user:
        assert "Device 0: soft0" in user.banner and is_editing(user)
        user.order("start", "wait rx 1000")
        sent, received, errors = totals(user.order("stop"))
        assert sent == received >= 1000 and errors == 0
        user.press("quit\r")
        user.finish()
        assert not is_editing(user)


def test_tab_completes_and_lists() -> None:
    with terminal(command()) as user:
        user.press("se\tf\tec\t\r")
        assert "set fwd echo \nSet echo forwarding mode" in user.reply()
        user.press("SHOW PK\t\r")
        assert "0xffff" in user.reply()
        user.press("show po\t\t")
        assert "show port\n" in user.expect(" ports")
        user.expect(PROMPT)
        user.press(CTRL_A + CTRL_K + "\r")
        user.reply()
        assert list(choices(user, "st\t")) == ["start", "stop"]
        assert list(choices(user, "set fwd \t")) == ["txonly", "rxonly", "echo", "write", "read"]
        assert list(choices(user, "qp drain \t")) == ["<qp|all>", "all", "0", "1"]
        assert "remote_access_error" in choices(user, "fault qp 0 rem\t\t")
        options = choices(user, "post send 0 size 8 ?")
        assert options["imm"] == "immediate data" and "[RETURN]" in options
        assert "size" not in options


def test_editing_history_and_help() -> None:
    with terminal(command()) as user:
        user.press(f"set brst 99{BACKSPACE}{LEFT * 5}u\r")
        user.reply()
        assert stats(user.order("show config"))["burst"] == 9
        user.order("set burst 10")
        user.press(f"{UP}{UP}\r")
        assert stats(user.reply())["burst"] == 10
        assert "help faults" in user.order("help")
        assert "fault link [device ID] [loss PERCENT]" in user.order("help faults")
        assert "frames that are dropped" in user.order("help fault")
        user.press(CTRL_D)
        user.finish()
        assert not is_editing(user)


def test_it_lives_on_after_mistakes() -> None:
    with terminal(command()) as user:
        assert user.ask("sho qps") == "rdmadev-testpmd: unknown command 'sho'; try 'help'"
        assert "from 1 to 256, not '1000'" in user.ask("set burst 1000")
        assert "too long" in user.ask("set burst 1" + " " * 490 + "#" * 40)
        assert stats(user.order("show config"))["burst"] == 64


def test_an_event_keeps_a_half_typed_line() -> None:
    with terminal(command("--qps 0 --forward-mode write")) as user:
        user.order("qp pair 0 1 retries 1 ack_timeout 15", "fault link loss 100")
        user.press("start\rshow q")
        user.expect("QP 0: write failed: transport retries exceeded")
        user.expect(PROMPT + "show q")
        user.press("ps\r")
        assert column(user.reply().partition("\n")[2].lstrip(), "State") == ["ERROR", "RTS"]


def test_statistics_come_at_the_prompt() -> None:
    with terminal(command("-i --auto-start --stats-period 50ms --count 500")) as user:
        while totals(user.expect("Throughput")) != (500, 500, 0):
            pass
        user.press("stop\r")
        user.expect("Accumulated")
        assert totals(user.reply()) == (500, 500, 0)


def test_ctrl_c_stops_with_totals() -> None:
    for waiting in "", "sleep 1000":
        with terminal(command("--forward-mode echo")) as user:
            user.order("start", "wait rx 1000")
            user.press(waiting + "\r")
            user.expect(waiting + "\n")
            user.press(CTRL_C)
            sent, received, errors = totals(user.finish())
            assert sent == received >= 1000 and errors == 0 and not is_editing(user)


def test_a_run_without_a_prompt_ends_at_a_signal() -> None:
    with terminal(command("--stats-period 10ms"), "Press Ctrl-C") as user:
        while totals(user.expect("Throughput"))[0] == 0:
            pass
        user.process.send_signal(signal.SIGTERM)
        user.expect("Accumulated")
        sent, received, _ = totals(user.finish())
        assert sent == received > 0


run_tests(globals())
