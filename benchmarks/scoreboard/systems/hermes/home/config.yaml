model:
  provider: custom
  base_url: ${OPENAI_BASE_URL}
  api_key: ${OPENAI_API_KEY}
  default: ${BOT_MODEL}
  context_length: 128000
