"""Calls the served classifier with the official OpenAI SDK: ask.py MESSAGE."""

import os
import sys

from openai import APIStatusError, OpenAI

client = OpenAI(base_url=os.environ["GATEWAY_URL"], api_key=os.environ["GATEWAY_KEY"])
try:
    reply = client.chat.completions.create(
        model="triage/sort", messages=[{"role": "user", "content": sys.argv[1]}]
    )
except APIStatusError as error:
    sys.exit(f"Refused with {error.status_code}: {error.code}")
print(reply.choices[0].message.content)
