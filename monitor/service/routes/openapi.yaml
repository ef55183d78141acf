openapi: 3.1.0
info:
  title: model-monitor
  version: set by the daemon
  description: Takes a model's predictions and outcomes, joins them by id, and reports how well the model does.
security: [{bearer: []}, {basic: []}]

paths:
  /v1/models/{model}/events:
    post:
      operationId: postEvents
      summary: Store predictions and outcomes
      description: Accepted events are on disk. Sending an event with an id again changes nothing.
      parameters:
        - &model {$ref: "#/components/parameters/model"}
        - &encoding {$ref: "#/components/parameters/encoding"}
        - name: Idempotency-Key
          in: header
          description: Names the whole pairs that have no id, so that this body can safely be sent again.
          schema: {type: string, maxLength: 200}
        - name: names
          in: query
          description: For NDJSON. The standard names count too where the config renames fields, and `[3.2]` is `3.2`.
          schema: {enum: [standard]}
        - {name: dry_run, in: query, description: "Checks the events and answers as usual, but keeps nothing.", schema: {type: boolean}}
      requestBody:
        required: true
        description: Up to 16 MiB, before and after gzip, and 500,000 events.
        content:
          application/json:
            schema:
              oneOf: [&event {$ref: "#/components/schemas/Event"}, {type: array, items: *event}]
            example: {id: trip-1, prediction: 0.9}
          application/x-ndjson:
            schema: {type: string, description: An event on each line.}
            example: |
              {"id": "trip-2", "prediction": 0.9}
              {"id": "trip-2", "outcome": 1}
          text/csv:
            schema: {type: string, description: "A header, then an event on each line."}
            example: |
              id,prediction,outcome,version
              trip-3,0.9,1,v2
      responses: &intake
        "200": {description: Every event was accepted., content: &answer {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
        "422": {description: "Some events were rejected, and the others kept.", content: *answer}
        "400": &invalid {$ref: "#/components/responses/Invalid"}
        "401": &unauthorised {$ref: "#/components/responses/Unauthorised"}
        "403": &forbidden {$ref: "#/components/responses/Forbidden"}
        "404": &unknown {$ref: "#/components/responses/UnknownModel"}
        "408": {description: The body took over 60 s to arrive., content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
        "413": {description: The body is too large., content: *error}
        "415": {description: The type or encoding of the body is not supported., content: *error}
        "429": &later {$ref: "#/components/responses/Later"}
        "503": *later

  /v1/models/{model}/kserve:
    post:
      operationId: postKserveEvent
      summary: Store the predictions in an event of KServe's inference logger
      parameters:
        - *model
        - *encoding
        - name: Ce-Type
          in: header
          required: true
          description: Events of other types are passed over.
          schema: {type: string}
          example: org.kubeflow.serving.inference.response
        - {name: Ce-Id, in: header, description: "The id, unless the body or the metadata has one.", schema: {type: string}, example: call-1}
        - {name: Ce-Time, in: header, schema: {type: string, format: date-time}}
        - {name: Ce-Metadata, in: header, description: "JSON: the caller's headers, each with a list of values.", schema: {type: string}}
        - {name: Prefer, in: header, description: "With `reply`, as Knative sends, an answer of 200 has no body.", schema: {type: string}}
        - {name: id, in: query, description: "Which holds the caller's id, if both have one.", schema: {enum: [response, ce-id]}}
        - {name: output, in: query, description: The output that holds the prediction., schema: {type: string}}
        - {name: column, in: query, description: The prediction's position in each row., schema: {type: integer, minimum: 0}}
      requestBody:
        description: It may be in gzip or deflate without a header that says so.
        content:
          application/json:
            schema:
              anyOf:
                - {title: V1, type: object, required: [predictions], properties: {predictions: {type: array, items: &value {$ref: "#/components/schemas/Value"}}}}
                - title: V2
                  type: object
                  required: [outputs]
                  properties:
                    id: {type: string}
                    model_version: {type: string}
                    outputs:
                      type: array
                      items:
                        type: object
                        required: [name, shape, data]
                        properties: {name: {type: string}, shape: {type: array, items: {type: integer}}, data: {type: array, items: *value}}
            example: {predictions: [0.17, 0.91]}
      responses: *intake

  /v1/models/{model}/advice:
    get:
      operationId: getAdvice
      summary: Better thresholds and calibration for a binary model, from its stored pairs
      parameters:
        - *model
        - name: goal
          in: query
          description: "`mcc`, an F-score (`f1`, `f0.5`), or the costs of a false positive and a false negative (`cost:1:5`)."
          schema: {type: array, maxItems: 8, items: {type: string, pattern: '^(mcc|f[0-9.]+|cost:[0-9.]+:[0-9.]+)$'}}
        - {name: pairs, in: query, description: How many of the newest pairs to use., schema: {type: integer, minimum: 1, maximum: 200000, default: 20000}}
      responses:
        "200": {description: The advice., content: {application/json: {schema: {$ref: "#/components/schemas/Advice"}}}}
        "400": *invalid
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown
        "503": *later

  /v1/models/{model}/history:
    get:
      operationId: getHistory
      summary: A model's metrics by hour, day, week or month
      description: On the model's `window_by` clock and in its `timezone`. It gives whole periods, the oldest first.
      parameters:
        - *model
        - {name: by, in: query, schema: {enum: [hour, day, week, month], default: day}}
        - &since {name: since, in: query, description: "ISO 8601, a Unix time, or a duration before now such as `6h`.", schema: {type: string}}
        - &until {name: until, in: query, description: "As `since`, but not included.", schema: {type: string}}
        - {name: field, in: query, description: An entry of `segments`. Each of its segments gets an entry a period., schema: {type: string}}
        - {name: segment, in: query, description: Only this value of `field`., schema: {type: string}}
      responses:
        "200":
          description: The periods that have pairs.
          content:
            application/json:
              schema:
                type: object
                required: [by, timezone, periods]
                properties:
                  by: {type: string}
                  timezone: {type: string}
                  notice: &notice {type: string, description: "Present if the daemon holds only part of the model's events, as under Kafka."}
                  periods:
                    type: array
                    items:
                      type: object
                      required: [start, end, samples, metrics]
                      properties:
                        start: {type: number, description: Unix seconds.}
                        end: {type: number}
                        segment: {type: string, description: With `field`.}
                        samples: {type: integer}
                        metrics: {type: object, additionalProperties: {type: number}}
        "400": *invalid
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown
        "503": *later

  /v1/models/{model}/pairs:
    get:
      operationId: getPairs
      summary: A model's stored pairs, as a file that `replay` reads
      description: Streamed in the order of joining. Without a token, only a caller on loopback may ask.
      parameters:
        - *model
        - {name: format, in: query, schema: {enum: [csv, ndjson, parquet], default: csv}}
        - *since
        - *until
        - {name: limit, in: query, schema: {type: integer, minimum: 1}}
        - name: where
          in: query
          description: "`FIELD:VALUE`, for a segment field or a feature. Values of one field are alternatives. A feature takes a range too, as in `distance:1400..`."
          schema: {type: array, items: {type: string}}
        - {name: pending, in: query, description: The predictions that wait instead., schema: {type: boolean, default: false}}
      responses:
        "200":
          description: The rows. If the daemon holds only part of the model's events, as under Kafka, the header `Notice` says so.
          content:
            text/csv: {schema: {type: string}}
            application/x-ndjson: {schema: {type: string}}
            application/vnd.apache.parquet: {schema: {type: string}}
        "400": *invalid
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown
        "503": *later

  /v1/models/{model}/forget:
    post:
      operationId: forget
      summary: Erase the events, pairs and baseline rows of some ids
      description: It answers once their text is in no file. Without a token, only a caller on loopback may ask.
      parameters: [*model]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids]
              properties:
                ids: {type: array, minItems: 1, maxItems: 100000, items: {type: [string, number, array], description: An id of several fields is a list.}}
            example: {ids: [trip-17]}
      responses:
        "200":
          description: They are gone.
          content:
            application/json:
              schema:
                type: object
                required: [forgotten]
                properties: {forgotten: {type: integer, description: How many of the ids were stored.}, notice: *notice}
        "400": *invalid
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown
        "409": {description: This daemon only merges its peers., content: *error}
        "503": *later

  /v1/models/{model}/baseline/reset:
    post:
      operationId: resetBaseline
      summary: Start the model's baseline anew, as after a retrain
      parameters: [*model]
      responses:
        "200":
          description: It was reset.
          content: {application/json: {schema: {type: object, required: [reset], properties: {reset: {type: string}}}}}
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown
        "409": {description: This daemon only merges its peers., content: *error}
        "422": {description: The baseline's file cannot be used. Nothing has changed., content: *error}
        "503": *later

  /v1/models/{model}/incidents:
    get:
      operationId: getIncidents
      summary: A model's incidents, the newest first
      parameters: [*model]
      responses:
        "200":
          description: The incidents.
          content:
            application/json:
              schema:
                type: object
                required: [incidents]
                properties: {incidents: &incidents {type: array, items: {$ref: "#/components/schemas/Incident"}}}
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown

  /v1/models/{model}/explanation:
    get:
      operationId: getExplanation
      summary: Why a model's loss has changed
      description: Compares the pairs and predictions since a time with the healthy ones before. By default that is the open incident's onset, or else the last day.
      parameters: [*model, *since]
      responses:
        "200":
          description: The explanation, under the model's name, as `explain --json` prints it.
          content:
            application/json:
              schema:
                type: object
                additionalProperties:
                  type: object
                  required: [since, metric, value, baseline, samples, baseline_samples, text, causes, distributions]
                  properties:
                    since: {type: number, description: Unix seconds.}
                    metric: {type: string, description: "The task's mean loss, such as `mae`."}
                    value: {type: [number, "null"]}
                    baseline: {type: [number, "null"]}
                    samples: {type: integer}
                    baseline_samples: {type: integer}
                    text: {type: string, description: "The first cause, or why there is none."}
                    notice: *notice
                    causes: &causes {type: array, items: {$ref: "#/components/schemas/Cause"}}
                    distributions:
                      type: array
                      description: One for each feature that a cause or the incident names.
                      items:
                        type: object
                        required: [feature, bins]
                        properties:
                          feature: {type: string}
                          bins:
                            type: array
                            items:
                              type: object
                              required: [label, before, now]
                              properties: {label: {type: string}, before: {type: number}, now: {type: number}}
        "400": *invalid
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown
        "503": *later

  /v1/models/{model}/status:
    get:
      operationId: getModelStatus
      summary: One model's state, alerts and metrics
      parameters:
        - *model
        - &window {name: window, in: query, description: "Only this window, by its label.", schema: {type: string}}
        - &field {name: field, in: query, description: "With `segment`: one segment, whose own metrics are added.", schema: {type: string}}
        - &segment {name: segment, in: query, schema: {type: string}}
        - &search {name: search, in: query, description: Lists only the segments that have all these words., schema: {type: string}}
        - &sort {name: sort, in: query, description: "`segment`, `pairs`, `since` or a metric; after `-`, the largest first.", schema: {type: string}}
        - &page {name: page, in: query, description: Of the segments., schema: {type: integer, minimum: 1}}
      responses:
        "200": {description: The status., content: {application/json: {schema: &status {$ref: "#/components/schemas/Status"}}}}
        "400": *invalid
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown

  /v1/status:
    get:
      operationId: getStatus
      summary: Every model's state, alerts and metrics
      responses:
        "200":
          description: A status for each model.
          content: {application/json: {schema: {type: object, required: [models], properties: {models: {type: array, items: *status}}}}}
        "401": *unauthorised
        "403": *forbidden

  /v1/summaries:
    get:
      operationId: getSummaries
      summary: This replica's windows, for `model-monitor merge`
      responses:
        "200": {description: The format is internal., content: {application/msgpack: {schema: {}}}}
        "401": *unauthorised
        "403": *forbidden
        "404": {description: This daemon is itself a merger., content: *error}

  /:
    get:
      operationId: getStatusPage
      summary: The status page
      description: A request that accepts `text/html` gets its errors as pages too, here and on every other GET.
      parameters:
        - {name: model, in: query, description: The model to detail. By default the most urgent., schema: {type: string}}
        - {name: range, in: query, description: "The time that the charts cover: `live`, or a duration such as `90d`.", schema: {type: string}}
        - *window
        - *field
        - *segment
        - *search
        - *sort
        - *page
      responses: &page_answers
        "200": &html {description: One self-contained page., content: {text/html: {schema: {type: string}}}}
        "400": *invalid
        "401": *unauthorised
        "403": *forbidden
        "404": *unknown

  /incident:
    get:
      operationId: getIncidentPage
      summary: The page of one incident
      description: Without `id` or `opened` it shows the latest, and if there is none it leads to the status page.
      parameters:
        - {name: model, in: query, description: By default the first in the config., schema: {type: string}}
        - {name: id, in: query, schema: {type: string}}
        - {name: opened, in: query, description: "From an alert's link: when the model's latest incident had opened.", schema: {type: number}}
        - {name: alert, in: query, description: "From an alert's link: its name.", schema: {type: string}}
      responses:
        <<: *page_answers
        "302": {description: The model has had no incident., content: {text/plain: {schema: {type: string}}}}

  /report:
    get:
      operationId: getReport
      summary: The report on a period, as `model-monitor report` saves it
      parameters:
        - {name: model, in: query, description: May be repeated. By default every model., schema: {type: string}}
        - *since
        - {name: by, in: query, description: The rows of its table. By default they suit the period., schema: {enum: [hour, day, week, month]}}
      responses:
        <<: *page_answers
        "503": *later

  /runbook:
    get:
      operationId: getRunbook
      summary: What each alert means, and what to try
      responses: {"200": *html, "401": *unauthorised, "403": *forbidden}

  /metrics:
    get:
      operationId: getMetrics
      summary: Every series, for Prometheus
      security: []
      responses:
        "200": {description: Prometheus's text format., content: &text {text/plain: {schema: {type: string}}}}
        "403": *forbidden

  /-/healthy:
    get:
      operationId: getHealthy
      summary: Liveness probe
      security: []
      responses: &probe
        "200": {description: The daemon has started., content: *text}
        "403": *forbidden

  /-/ready:
    get: {operationId: getReady, summary: Readiness probe, security: [], responses: *probe}

  /openapi.json:
    get:
      operationId: getDescription
      summary: This description
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object, required: [openapi, paths]}}}}
        "401": *unauthorised
        "403": *forbidden

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "The config's `auth.token`, or to post events its `auth.ingest_token`."}
    basic: {type: http, scheme: basic, description: "The token as the password, with any user name."}

  parameters:
    model: {name: model, in: path, required: true, description: The model's name in the config., schema: {type: string}}
    encoding: {name: Content-Encoding, in: header, schema: {enum: [gzip, identity]}}

  responses:
    Invalid: {description: The request cannot be used., content: *error}
    Unauthorised: {description: The token is missing or wrong., content: *error}
    Forbidden: {description: "The request may come from a web page of another origin, asks for rows from afar without a token, or has the ingest token and posts no events.", content: *error}
    UnknownModel: {description: The config has no such model., content: *error}
    Later:
      description: The daemon is too busy or cannot use its store. Nothing was kept.
      headers: {Retry-After: {required: true, description: Seconds to wait., schema: {type: integer}}}
      content: *error

  schemas:
    Error: {type: object, required: [error], properties: {error: {type: string}}}

    Event:
      type: object
      description: >-
        A prediction, an outcome or both. The config's `fields` may rename each field. Segment fields go beside these,
        and any others are ignored. Null means absent.
      properties:
        id: {type: [string, number, "null"], description: Joins a prediction with its outcome. Needed unless the event holds both.}
        prediction: *value
        outcome: *value
        timestamp: &time {type: [string, number, "null"], description: "ISO 8601, or a Unix time in s, ms, µs or ns."}
        outcome_timestamp: *time
        weight: {type: [number, "null"], exclusiveMinimum: 0}
        decision: {type: [string, number, boolean, "null"], description: The class that a binary model really chose.}

    Value:
      description: A prediction or an outcome, in the form that the model's task takes.
      anyOf:
        - {title: "Number, probability or class", type: [number, string, boolean, "null"]}
        - {title: "Probabilities, classes or items", type: array, items: {type: [number, string]}}
        - {title: "Quantiles, probabilities or grades", type: object, additionalProperties: {type: number}}
        - title: Boxes
          type: array
          items:
            type: object
            required: [bbox, class]
            properties:
              bbox: {type: array, items: {type: number}, minItems: 4, maxItems: 4, description: "x, y, width, height"}
              class: {type: [string, integer]}
              score: {type: number}
              iscrowd: {type: [integer, boolean]}
        - title: A run-length mask for each class
          type: object
          additionalProperties:
            type: object
            required: [size, counts]
            properties:
              size: {type: array, items: {type: integer}, minItems: 2, maxItems: 2, description: "height, width"}
              counts: {type: [string, array], items: {type: integer}}

    Answer:
      type: object
      required: [accepted, rejected, errors]
      properties:
        accepted: {type: integer}
        rejected: {type: integer}
        dry_run: {const: true, description: Present if nothing was kept.}
        errors:
          type: array
          description: The first 20.
          items:
            type: object
            required: [line, field, error]
            properties:
              line: {type: integer, description: "The event's line, or its place in the array, from 1."}
              field: &name {type: [string, "null"]}
              error: {type: string}

    Status:
      type: object
      description: Times are Unix seconds, and an undefined value is null. Keys not listed here serve the status page.
      required: [model, task, at, state, summary, warnings, alerts, counts, windows, advice, rejections]
      properties:
        model: {type: string}
        task: {type: string}
        at: {type: number}
        state: {enum: [alerting, warning, healthy, unjudged, waiting]}
        summary: {type: string}
        warnings: {type: array, items: {type: string}}
        alerts:
          type: array
          items:
            type: object
            required: [name, severity, condition, state, since]
            properties:
              name: {type: string}
              severity: {enum: [info, warning, critical]}
              condition: {type: string}
              state: {enum: [breached, ok, unjudged]}
              since: &number {type: [number, "null"]}
              earlier: {type: array, description: "Ended breaches, with `from` and `to`. Those of severity `info` are kept for 24 hours, up to 200."}
              breached: {type: integer, description: How many segments are.}
              judged: {type: integer, description: How many segments are.}
              verdicts: {type: array, description: "The 5 worst, with `field`, `segment`, `value`, `evaluable`, `since` and `text`."}
        incidents: *incidents
        incident_count: {type: integer, description: "All that are known, of which `incidents` has the latest 5."}
        caveats: {type: array, description: Sentences on what the figures leave out under `settle` and `censored`.}
        unknowable: {type: array, description: The metrics that `censored` leaves unknown.}
        is_young: {type: boolean, description: Whether only gross faults page so far.}
        last_prediction: *number
        last_outcome: *number
        baseline: {description: "Whether it is `ready`, and its `samples`."}
        change: {description: "Null, or the change detector's latest: `at` and `text`."}
        times: {type: array, description: The moments of the `live` charts.}
        lead_window: {description: The window that the page opens on.}
        largest_errors: {description: "Null, or `metric`, `among`, and `pairs` with `id`, `at`, `prediction`, `outcome`, `value` and `segments`."}
        comparisons:
          type: array
          description: Each canary or variant against its control, in each main metric.
          items:
            type: object
            required: [field, segment, against, metric, difference, lower, upper, samples, verdict]
            properties:
              field: {type: string}
              segment: {type: string}
              against: {type: string}
              metric: {type: string}
              value: *number
              control: *number
              difference: *number
              lower: *number
              upper: *number
              margin: *number
              samples: {type: integer, description: "The matches, each of one pair from either side."}
              since: *number
              verdict: {enum: [better, worse, equal, too_early]}
        counts: {type: object, additionalProperties: {type: number}}
        windows:
          type: array
          items:
            type: object
            required: [window, samples, metrics, segments]
            properties:
              window: {type: string}
              samples: {type: integer}
              lead_metric: {description: The one that ranks the segments.}
              segments_total: {type: integer}
              predicted: {description: "Under `settle`: `from` and `to`, when the window's predictions were made."}
              drift: {type: array, description: "For each `feature`, its `psi` and the share that is `missing`."}
              pictures: {type: array, description: "`kind`, `title` and `pairs`; then `lines` of `x` and `y`, a matrix's `classes` and `cells` (a row per outcome), or a table's `metrics` and `rows`."}
              metrics:
                type: array
                description: Each also has `help`, `unit`, `better`, `estimated`, `excluded`, `breached_segments`, `limits`, and a `history` along `times`.
                items:
                  type: object
                  required: [metric, value, breached]
                  properties: {metric: {type: string}, value: *number, lower: *number, upper: *number, baseline: *number, breached: {type: boolean}}
              segments:
                type: array
                description: One page of up to 200, by default the worst first.
                items:
                  type: object
                  required: [field, segment, samples, values]
                  properties: {field: {type: string}, segment: {type: string}, samples: {type: integer}, values: {type: object, additionalProperties: *number}}
        advice: {oneOf: [{$ref: "#/components/schemas/Advice"}, {type: "null"}]}
        rejections:
          type: array
          items:
            type: object
            required: [at, field, reason, error, rows, examples]
            properties:
              at: *number
              field: *name
              reason: {type: string}
              error: {type: string}
              rows: {type: integer, description: Rejected for this cause since the daemon started.}
              examples: {type: array, items: {type: object, properties: {error: {type: string}, id: *name, place: *name}}}
        refusals:
          type: array
          description: Requests with events that were refused as a whole, by cause.
          items:
            type: object
            required: [at, status, error, requests]
            properties: {at: {type: number}, status: {type: integer}, error: {type: string}, requests: {type: integer}}

    Incident:
      type: object
      description: Overlapping breaches above `info`. Times are Unix seconds.
      required: [id, onset, opened_at, closed_at, text, alerts, causes]
      properties:
        id: {type: string}
        onset: {type: number, description: An estimate of when the fault began.}
        opened_at: {type: number}
        closed_at: *number
        text: {type: string, description: "The first cause, then the worst alert's text."}
        causes: *causes
        alerts:
          type: array
          description: The worst first, each with its text as it stood when it was breached.
          items:
            type: object
            required: [name, severity, field, segment, text, opened_at, closed_at]
            properties:
              name: {type: string}
              severity: {enum: [warning, critical]}
              field: *name
              segment: *name
              text: {type: string}
              opened_at: {type: number}
              closed_at: *number

    Cause:
      type: object
      required: [where, kind, share, value, baseline, samples, text]
      properties:
        where:
          type: object
          description: One or two conditions, by segment field or feature. A range includes `from` and not `to`.
          additionalProperties:
            oneOf:
              - {type: string}
              - {type: array, items: {type: string}}
              - {type: object, properties: {from: {type: number}, to: {type: number}}}
        kind: {enum: [worse, mix, input]}
        share: {type: [number, "null"], description: Of the rise in the mean loss of all pairs. Null without outcomes.}
        value: *number
        baseline: *number
        samples: {type: integer, description: "Pairs; for an `input`, predictions."}
        feature: {type: string, description: Of an `input`.}
        symptom: {enum: [missing, stuck, rescaled]}
        text: {type: string}

    Advice:
      type: object
      required: [model, threshold, variants, stacking]
      properties:
        model: {type: string}
        threshold: {type: number, description: The one in the config.}
        variants:
          type: array
          items:
            type: object
            required: [variant, pairs, unavailable, thresholds, calibration]
            properties:
              variant: *name
              pairs: {type: integer}
              positives: {type: integer}
              unavailable: {type: [string, "null"], description: Why there is no advice.}
              seen_scores:
                type: [object, "null"]
                description: With `censored`, the range of scores that have outcomes. The advice holds only within it.
                properties: {from: {type: number}, to: {type: number}}
              thresholds:
                type: array
                items:
                  allOf: [&gain {$ref: "#/components/schemas/Gain"}]
                  required: [goal, threshold, now, advised]
                  properties: {goal: {type: string}, threshold: {type: number}, now: {type: number}, advised: {type: number}}
              calibration:
                type: [object, "null"]
                required: [log_loss, best, repairs]
                properties:
                  log_loss: {type: number}
                  best: *name
                  reliability: {type: array, description: "Bins with `from`, `to`, `pairs`, and the mean `score`, `outcome` and `repaired`."}
                  repairs: {type: array, items: &repair {$ref: "#/components/schemas/Repair"}}
        stacking:
          description: It also has `ids`, `best_variant`, `best_variant_log_loss` and `reliability`.
          oneOf: [*repair, {type: "null"}]

    Repair:
      allOf: [*gain]
      required: [formula, parameters, log_loss]
      properties: {repair: {type: string}, formula: {type: string}, parameters: {type: object}, log_loss: {type: number}}

    Gain:
      type: object
      description: Measured out of fold, with its 95% interval.
      required: [gain, gain_lower, gain_upper, helps]
      properties: {gain: {type: number}, gain_lower: {type: number}, gain_upper: {type: number}, helps: {type: boolean}}
