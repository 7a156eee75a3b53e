plans:
  - slug: pro
    name: Pro
    allowed_models: [gpt-4o, house]

tenants:
  - slug: acme
    name: Acme Müller GmbH
    plan: pro
    timezone: Europe/Berlin
    billing_day: 15
  - slug: no
    daily_limit_usd: 0.10
    alert_percents: [50, 100]

global:
  daily_limit_usd: 1000

providers:
  - slug: local
    protocol: openai
    base_url: http://127.0.0.1:9/v1/
    api_key_env: PROVIDER_LOCAL_API_KEY
    headers_env: PROVIDER_LOCAL_HEADERS
    free: yes
    models: {mine: gpt-4o}

prices:
  - {model: House, input_per_mtok: 2, output_per_mtok: 8}
  - {model: house, input_per_mtok: 3, output_per_mtok: 9, effective_from: 2026-07-01}

tool_prices:
  - {tool: search, usd_per_call: 0.01}

features:
  - &careful {slug: support, max_usd: 0.25, max_steps: null}
  - {<<: *careful, slug: triage, on_limit: downgrade, fallback_model: house}

budgets:
  - {plan: pro, period: month, limit_usd: 200}
  - {plan: pro, per: user, period: day, limit_usd: 2, mode: observe}
  - {tenant: acme, user: ada, period: week, limit_usd: 5, feature: support, model: gpt-4o-2024-08-06}
  - {tenant: no, period: day, alert_percents: [90]}

channels:
  - {kind: email, address: oncall@example.com}
  - {kind: slack, name: ops, target_env: CHANNEL_OPS_TARGET}
