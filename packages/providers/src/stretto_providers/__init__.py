"""OpenAI, Anthropic and LiteLLM models with real usage, prices and fallback."""
