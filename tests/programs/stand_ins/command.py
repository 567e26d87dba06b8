import os
import sys

from .common import Conversation

conversation = Conversation(None, "", url=sys.argv[1], key=os.environ["TEST_KEY"], system="", tools=[], effort=None)
while (reply := conversation.ask())["tools"]:
    for tool in reply["tools"]:
        conversation.use(*tool)
if reply["status"] != 200:
    sys.exit(f"{reply['status']} {reply['text']}")
print(reply["text"], end="")
