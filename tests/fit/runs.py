"""An agent's run, written a step at a time, with native calls or with calls in its text."""

import json

from leadline.conversation import Message, ToolCall
from tests.fit.chats import prose, reply, user


class Run:
    def __init__(self, task="Tidy up the harbour code.", *, in_text=False):
        self.in_text = in_text
        self.messages = [Message("system", "You are a coding agent."), user(task)]
        self.files = {}

    def call(self, tool, result, remark="", **arguments):
        if self.in_text:
            values = {k: v if isinstance(v, str) else json.dumps(v) for k, v in arguments.items()}
            fields = "".join(f"<{name}>{value}</{name}>" for name, value in values.items())
            self.messages += [
                reply(f"{remark}<{tool}>{fields}</{tool}>"),
                user(f"[{tool}] Result:\n{result}"),
            ]
        else:
            id = f"call-{len(self.messages)}"
            call = ToolCall(tool, json.dumps(arguments), id)
            self.messages += [
                Message("assistant", remark, calls=(call,)),
                Message("tool", result, call_id=id),
            ]
        return self

    def read(self, path, text=None):
        self.files[path] = self.files[path] if text is None else text
        return self.call("read_file", self.files[path], path=path)

    def write(self, path, text):
        self.files[path] = text
        return self.call("write_file", "Saved.", path=path, content=text)

    def edit(self, path, old, new):
        self.files[path] = self.files[path].replace(old, new)
        return self.call("edit_file", "Saved.", path=path, old_text=old, new_text=new)

    def shell(self, command, result=""):
        return self.call("shell", result, command=command)

    def plan(self, **states):
        items = [{"content": name, "status": state} for name, state in states.items()]
        return self.call("set_tasks", "Noted.", items=items)

    def work(self, steps, words=120):
        """Steps that nothing later depends on."""
        for _ in range(steps):
            number = len(self.messages)
            self.read(f"src/part_{number}.py", prose(words, number))
        return self

    def order(self, text, after="That is done."):
        self.messages += [reply(after), user(text)]
        return self

    def note(self, text):
        """What a client puts after a result."""
        self.messages.append(user(text))
        return self
