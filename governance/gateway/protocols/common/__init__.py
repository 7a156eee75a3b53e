"""What OpenAI's and Anthropic's protocols have in common, or what services that copy one take from the other."""
