openapi: 3.0.3
info:
  title: Weir JSON API
  version: v1
  description: >-
    The status and headers of an answer are those to give your own client. A denial also has its policy's response.headers.
    If the call's headers have an Origin, any refusal has the Access-Control-* and Vary headers that let that page read it.
servers:
  - url: http://127.0.0.1:8080
    description: The HTTP listener, which believes its callers and needs no token.
  - url: http://weir-enforcer.weir-system.svc:8082
    description: The app listener, which needs a token.
security: [{}, {serviceAccount: []}]
paths:
  /v1/check:
    post:
      operationId: check
      summary: Decide a request, and charge its limits if it is allowed
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Allowed"}
        "400": {$ref: "#/components/responses/Faulty"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/Faulty"}
        "429": {$ref: "#/components/responses/Denied"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /v1/adjust:
    post:
      operationId: adjust
      summary: Charge or refund a cost that is known only afterwards
      description: It touches only limits that count Cost. No limit denies it, so it may overdraw.
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Allowed"}
        "400": {$ref: "#/components/responses/Faulty"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/Faulty"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
  /v1/settle:
    post:
      operationId: settle
      summary: Report what became of a request that got a receipt
      description: >-
        It frees the request's slots, returns a charge whose countStatuses lack the status, and corrects a reservation to the cost.
        It acts once, however often it is sent.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Outcome"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "202": {$ref: "#/components/responses/Queued"}
        "400": {$ref: "#/components/responses/BadReceipt"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/ForeignReceipt"}
        "410": {$ref: "#/components/responses/ExpiredReceipt"}
        "413": {$ref: "#/components/responses/Faulty"}
        "503": {$ref: "#/components/responses/NotDone"}
  /v1/renew:
    post:
      operationId: renew
      summary: Keep a receipt, and the slots that it holds, from lapsing
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Renewal"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "400": {$ref: "#/components/responses/BadReceipt"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/ForeignReceipt"}
        "410": {$ref: "#/components/responses/ExpiredReceipt"}
        "413": {$ref: "#/components/responses/Faulty"}
        "503": {$ref: "#/components/responses/NotDone"}
components:
  securitySchemes:
    serviceAccount:
      type: http
      scheme: bearer
      description: A projected ServiceAccount token with the audience weir. Its namespace is the request's.
  requestBodies:
    Call:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Call"}
  responses:
    Allowed:
      description: The request may proceed.
      headers:
        X-RateLimit-Limit: {$ref: "#/components/headers/Limit"}
        X-RateLimit-Remaining: {$ref: "#/components/headers/Remaining"}
        X-RateLimit-Reset: {$ref: "#/components/headers/Reset"}
      content: &answer
        application/json:
          schema: {$ref: "#/components/schemas/Answer"}
    Denied:
      description: A limit or a ban denies the request.
      headers:
        Retry-After: {$ref: "#/components/headers/RetryAfter"}
        X-RateLimit-Limit: {$ref: "#/components/headers/Limit"}
        X-RateLimit-Remaining: {$ref: "#/components/headers/Remaining"}
        X-RateLimit-Reset: {$ref: "#/components/headers/Reset"}
      content: *answer
    Unauthenticated:
      description: The app listener got no token that it accepts, and the message says why. This is not for your client.
      content: *answer
    Forbidden:
      description: >-
        With the reason NoIdentity, a policy demands an identity that the request lacks. With Forbidden, which is
        not for your client, the app listener refuses a call that would affect another namespace or a cluster policy.
      content: *answer
    Faulty:
      description: The call is malformed or too large, or an attribute is no count or billing day that a policy can use. The message names the cause.
      content: *answer
    Unavailable:
      description: The request could not be checked, and must not pass unchecked.
      content: *answer
    Other:
      description: A denial with a policy's own status code, or a fault in the call's HTTP.
      content: *answer
    Done:
      description: The receipt is settled or renewed.
      content: &settlement
        application/json:
          schema: {$ref: "#/components/schemas/Settlement"}
    Queued:
      description: Redis is away. The enforcer will send it the settlement when it is back.
      content: *settlement
    BadReceipt:
      description: The call is malformed (BadRequest), or Weir did not issue the receipt (ForgedReceipt).
      content: *settlement
    ForeignReceipt:
      description: The receipt is for another namespace than the token's.
      content: *settlement
    ExpiredReceipt:
      description: The receipt has lapsed or, for a renewal, has been settled.
      content: *settlement
    NotDone:
      description: The enforcer could not take the call. It is safe to send it again.
      content: *settlement
  headers:
    RetryAfter:
      description: Seconds to wait, rounded up. Absent if waiting cannot help.
      schema: {type: integer, minimum: 1}
    Limit:
      description: The count or capacity of the tightest limit.
      schema: {type: integer, format: int64, minimum: 0}
    Remaining:
      description: What is left of the tightest limit.
      schema: {type: integer, format: int64, minimum: 0}
    Reset:
      description: Seconds until the tightest limit is whole again.
      schema: {type: integer, minimum: 0}
  schemas:
    Call:
      type: object
      additionalProperties: false
      properties:
        namespace: {type: string, nullable: true, description: "Whose policies apply. If there is no such namespace, host and path choose one. With a token, omit it or give the token's own."}
        gateway: {type: string, nullable: true, description: "The Gateway API Gateway that the request came through: NAMESPACE/NAME, which /LISTENER or :PORT may follow."}
        route: {type: string, nullable: true, description: Matched against routeName.}
        method: {type: string, nullable: true}
        host: {type: string, nullable: true}
        path: {type: string, nullable: true, description: "As the client sent it, with its query."}
        ip: {type: string, nullable: true, description: "The address that connected to you, with or without a port: 203.0.113.5, 203.0.113.5:1111 or [2001:db8::1]:1111."}
        headers: {$ref: "#/components/schemas/Fields"}
        attributes: {$ref: "#/components/schemas/Fields"}
        bodyFields: {$ref: "#/components/schemas/Fields"}
        idempotencyKey: {type: string, nullable: true, maxLength: 256, description: "A repeat of this very call within ten minutes charges nothing more. At most 256 bytes."}
        cost: {type: integer, format: int64, nullable: true, description: Charged to limits that count Cost. Negative only in an adjustment.}
        dryRun: {type: boolean, nullable: true, description: Decide without charging.}
        policies:
          type: array
          nullable: true
          items: {type: string}
          description: Consult only these. A cluster policy is cluster/NAME. With a token, a check consults the cluster policies as well.
        timeoutMs:
          type: integer
          nullable: true
          minimum: 1
          maximum: 3600000
          description: Answer within this time, and deny a delay that would outlast it. The default is 20000.
      example:
        namespace: forum
        gateway: infra/edge
        route: post_create
        method: POST
        host: forum.example
        path: /posts?draft=1
        ip: 203.0.113.5
        headers: {X-Region: eu, Accept: [text/html, text/plain]}
        attributes: {user: "42"}
        bodyFields: {username: ann}
        idempotencyKey: 0d9f6c1e
        cost: 1
        dryRun: false
        policies: [posting]
        timeoutMs: 5000
    Outcome:
      type: object
      additionalProperties: false
      required: [receipt]
      properties:
        receipt: {type: string, minLength: 1}
        status: {type: integer, nullable: true, minimum: 101, maximum: 599, description: "The status that you gave your client: 101, or from 200 to 599. Without it, charges that depend on it stand."}
        cost: {type: integer, format: int64, nullable: true, minimum: 0, description: "The true cost. Without it, a reservation stands."}
        inputTokens: {type: integer, format: int64, nullable: true, minimum: 0, description: "For limits with costFrom.llmTokens, in place of cost. Give outputTokens too."}
        outputTokens: {type: integer, format: int64, nullable: true, minimum: 0, description: Give inputTokens too.}
    Renewal:
      type: object
      additionalProperties: false
      required: [receipt]
      properties:
        receipt: {type: string, minLength: 1}
    Settlement:
      description: A call that the listener itself refuses has the other fields of an Answer too.
      type: object
      required: [reason]
      properties:
        reason:
          type: string
          enum: [Settled, AlreadySettled, Renewed, Queued, BadRequest, ForgedReceipt, ForeignReceipt, ExpiredReceipt, Unavailable]
        message: {type: string, description: What went wrong. It is for your log.}
    Fields:
      type: object
      nullable: true
      additionalProperties:
        nullable: true
        oneOf:
          - type: string
          - {type: array, items: {type: string}}
    Answer:
      type: object
      additionalProperties: false
      required: [allowed, reason, limits]
      properties:
        allowed: {type: boolean}
        reason:
          type: string
          enum: [WithinLimits, FailedOpen, NoCostLimit, OverLimit, Banned, NeverFits, NoIdentity, Unavailable, BadRequest, Canceled, Unauthenticated, Forbidden]
        message: {type: string, description: Why the request was refused. Safe to show the client.}
        receipt: {type: string, description: "Present if the request is allowed and a limit depends on its outcome. Settle it afterwards, and never show it to the client."}
        renewEveryMs: {type: integer, format: int64, minimum: 1, description: Renew the receipt this often until you settle it.}
        retryAfterMs: {type: integer, format: int64, minimum: 1}
        delayMs: {type: integer, format: int64, minimum: 1, description: How long the call was held.}
        limits:
          type: array
          items: {$ref: "#/components/schemas/Limit"}
    Limit:
      type: object
      additionalProperties: false
      required: [policy, name, limit, remaining, resetMs, exceeded]
      properties:
        policy: {type: string}
        name: {type: string}
        limit: {type: integer, format: int64, minimum: 0}
        remaining: {type: integer, format: int64, minimum: 0}
        resetMs: {type: integer, format: int64, minimum: 0}
        exceeded: {type: boolean}
        banned: {type: boolean}
