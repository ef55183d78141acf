# An assistant's answers have no right value to compare with. Thumbs, a judge's scores and latencies stand in.
models:
  thumbs:
    task: score
    delayed: true # a thumb comes later, under its answer's id
    fields: {id: answer_id, value: thumb_up}
    segments: [topic, prompt]
    max_delay: 2d
  judge:
    task: score
    segments: [topic, prompt]
    metrics: [mean, {quantile: {level: 0.1}}]
  latency:
    task: score
    better: lower
    fields: {value: seconds}
    segments: [prompt]
    alerts:
      - default
      - {name: AnswersSlow, metric: {quantile: {level: 0.95}}, window: 1h, above: 20}
