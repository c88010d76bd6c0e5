"""Blocking, awaiting and interrupting inside a real ipykernel."""

import threading
import time

from scripted_server import call, calls


def test_blocking_nested_and_awaited_calls_all_return(session):
    assert session.run("[ask(n) for n in 'abc']") == "['echo: a', 'echo: b', 'echo: c']"
    session.run("%%sknative\ndef inner(text):\n    print('in this cell')\n    return ask(text)")
    session.run("%%skfunction outer\n{{inner $input}}")
    assert session.run("outer('a')") == session.run("await outer.acall('a')") == "in this cell\n'echo: echo: a'"
    assert session.run("ask(inptu='a')") == "ArgumentError"


def test_an_interrupt_stops_a_run_at_once(session, server):
    released = threading.Event()

    def interrupt(request):
        time.sleep(0.2)
        session.manager.interrupt_kernel()
        released.wait(60)
        return calls(call("main-fire"))

    session.run("fired = []\nkernel.add(lambda: fired.append(1), name='fire')\nchat = kernel.chat(tools=['fire'])")
    for source in ("chat.send('Go')", "await chat.asend('Go')", "ask.map(range(1000), concurrency=1)"):
        server.say(interrupt)
        assert session.run(source).endswith(("KeyboardInterrupt", "CancelledError"))
    released.set()
    assert session.run("import time; time.sleep(0.3); fired, chat.messages") == "([], [])"
    assert len(server.requests) == 3


def test_an_interrupt_stops_a_native_function(session):
    session.run(
        "%%sknative\nimport os, signal, time\ndef slow():\n    os.kill(os.getpid(), signal.SIGINT)\n    time.sleep(600)"
    )
    assert session.run("kernel.function('{{slow}}')()") == "KeyboardInterrupt"
    assert session.run("ask('alive')") == "'echo: alive'"


def test_with_no_front_end_to_ask_nothing_runs_and_nothing_hangs(session, server):
    session.run("%%sknative --confirm\ndef erase():\n    print('erased')")
    server.say(calls(call("main-erase")))
    shown = session.run("%%skchat talk --tools erase\nTidy up")
    assert ("nobody to ask" in shown, "Paused before main.erase()" in shown, "erased" in shown) == (True, True, False)
    assert session.run("kernel.function('{{erase}}')()") == "UnattendedError"
