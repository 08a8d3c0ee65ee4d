import pytest

from leadline.conversation import BadRequest, Message, Reply, Request
from leadline.store.recordings import Recorder, read_recording

KEY = "sk-0123456789abcdef"


def chat(turns, topic="tea"):
    texts = [f"Turn {number} on {topic}. " * 20 for number in range(turns)]
    messages = [Message(("user", "assistant")[n % 2], text) for n, text in enumerate(texts)]
    return Request(model="m", messages=messages, authorization=f"Bearer {KEY}")


def test_a_conversation_is_kept_once_in_private_even_by_two_writers(tmp_path):
    writers = [Recorder(tmp_path / "new"), Recorder(tmp_path / "new")]
    short = Request(model="m", messages=[Message("user", f"Quoted: {KEY}")])
    for turns in range(1, 20, 2):
        writer = writers[turns // 4 % 2]
        writer.save(f"r{turns}", chat(turns), short, Reply(text=chat(turns + 1).messages[-1].text))
        assert writer.find(f"r{turns}").sent == chat(turns).messages
    [path] = (tmp_path / "new").glob("*.jsonl")
    text = path.read_text()
    assert all(text.count(message.text) == 1 for message in chat(20).messages)
    assert KEY not in text
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    [last] = read_recording(text)
    assert [*last.sent, last.reply] == chat(20).messages
    assert writers[0].find("r3").forwarded == [Message("user", "Quoted: [key]")]
    assert writers[0].find("r2") is None


def test_the_oldest_recordings_go_and_other_files_stay(tmp_path):
    (tmp_path / "mine.jsonl").write_text("x" * 50_000)
    recorder = Recorder(tmp_path, most_bytes=10_000)
    for number in range(30):
        recorder.save(f"r{number}", chat(3, number), None, None)
    recorder.save("huge", chat(99), None, None)
    assert [bool(recorder.find(name)) for name in ("r0", "r29", "huge")] == [False, True, False]
    assert 5000 < sum(p.stat().st_size for p in tmp_path.glob("conversation-*")) <= 10_000
    assert (tmp_path / "mine.jsonl").exists()


def test_half_a_line_is_dropped_and_recording_goes_on(tmp_path):
    recorder = Recorder(tmp_path)
    recorder.save("a", chat(1), None, None)
    assert recorder.find("a")
    [path] = tmp_path.glob("*.jsonl")
    path.write_text(path.read_text() + '{"record":"mess')
    recorder.save("b", chat(3), None, None)
    assert recorder.find("b").sent == chat(3).messages


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(BadRequest, match="can't take recordings"):
        Recorder(tmp_path / "taken")


def test_a_file_grows_evenly_and_gives_each_branch(tmp_path):
    recorder, sizes = Recorder(tmp_path), []
    for turns in range(1, 120, 2):
        messages = [Message("system", f"Request {turns:03}"), *chat(turns).messages]
        recorder.save(f"r{turns:03}", Request(model="m", messages=messages), None, None)
        if turns % 40 == 39:
            assert recorder.find(f"r{turns:03}").sent == messages
            sizes.append(len(next(tmp_path.glob("*.jsonl")).read_text().splitlines()[-1]))
    assert max(sizes) - min(sizes) < 10
    edited = [*chat(2).messages, Message("user", "Something else.")]
    recorder.save("edited", Request(model="m", messages=edited), None, None)
    recorder.close()
    branches = read_recording(next(tmp_path.glob("*.jsonl")).read_text())
    assert [branch.sent for branch in branches] == [messages, edited]
