# One tenant with $2 a day, and the providers of the coding agents. One whose variable is not set is left out.
tenants:
  - {slug: me, daily_limit_usd: 2}
providers:
  - {slug: anthropic, protocol: anthropic, base_url: "https://api.anthropic.com", api_key_env: ANTHROPIC_API_KEY}
  - {slug: openai, protocol: openai, base_url: "https://api.openai.com/v1", api_key_env: OPENAI_API_KEY}
  - {slug: gemini, protocol: gemini, base_url: "https://generativelanguage.googleapis.com", api_key_env: GEMINI_API_KEY}
