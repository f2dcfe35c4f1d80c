---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    gateway.networking.k8s.io/policy: Direct
  name: ratelimitpolicies.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: RateLimitPolicy
    listKind: RateLimitPolicyList
    plural: ratelimitpolicies
    shortNames:
    - wrl
    singular: ratelimitpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RateLimitPolicy limits the requests of its own namespace. Every policy that
          matches a request applies, and a request that one of them denies uses no
          quota in any.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Which requests are limited, whom they are counted against,
              and how.
            properties:
              exempt:
                description: |-
                  Routes that this policy leaves alone. A path is exempt only if it matches
                  both as it was sent and in its normal form.
                items:
                  description: |-
                    Route selects requests. All the fields given must match. Paths are compared
                    in a normal form: without the query, percent-decoded, with slashes merged and
                    dot segments resolved, whatever their letter case or trailing slash.
                  minProperties: 1
                  properties:
                    cost:
                      description: 'What one request on this route charges to limits
                        that count Requests. Default: 1.'
                      format: int64
                      maximum: 999999999999999
                      minimum: 1
                      type: integer
                    hosts:
                      description: Any of these hosts. "*.example.com" matches every
                        host below example.com.
                      items:
                        description: Host is a host name without a port. It may begin
                          with "*.".
                        maxLength: 253
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must be a host name without scheme, port or path,
                            such as api.example.com or *.example.com
                          rule: self.matches(r'^(\*\.)?[\w-]+(\.[\w-]+)*$')
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    methods:
                      description: Any of these HTTP methods. GET covers HEAD.
                      items:
                        description: Method is an HTTP method in capitals.
                        maxLength: 24
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must be one HTTP method in capitals, such as POST;
                            for any method, remove methods
                          rule: self.matches(r'^[A-Z][A-Z_-]*$')
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    path:
                      description: |-
                        The whole path. A {name} segment matches any one segment, which a
                        pathParam source can read: /users/{id}/posts.
                      maxLength: 512
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must begin with / and hold no query, fragment or
                          space, such as /users/{id}; to match a query, use when
                        rule: self.matches(r'^/[^?#\s]*$')
                      - message: a wildcard is a whole segment in braces, such as
                          /users/{id}; for all that is below a path, use pathPrefix
                        rule: self.matches(r'^[^/]*(/(\{\w+\}|[^/{}*:][^/{}*]*)?)*$')
                    pathPrefix:
                      description: |-
                        The first segments of the path: /foo matches /foo and /foo/bar, not /foobar.
                        It may have {name} segments, as path may.
                      maxLength: 512
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must begin with / and hold no query, fragment or
                          space, such as /api; to match a query, use when
                        rule: self.matches(r'^/[^?#\s]*$')
                      - message: needs no *, since /api matches all that is below
                          it; a wildcard is a whole segment in braces, such as /tenants/{id}
                        rule: self.matches(r'^[^/]*(/(\{\w+\}|[^/{}*:][^/{}*]*)?)*$')
                    pathRegex:
                      description: An RE2 expression that must match the whole path.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    routeName:
                      description: The name that the caller gives its own route, such
                        as post_create.
                      maxLength: 256
                      minLength: 1
                      type: string
                    when:
                      description: Conditions that must all hold.
                      items:
                        description: |-
                          Condition tests one source of the request, by at most one of in, notIn,
                          regex, cidrs and absent. With none of them, it holds if the source is present.
                        properties:
                          absent:
                            description: Holds if the request lacks the source, or
                              its value is empty.
                            type: boolean
                            x-kubernetes-validations:
                            - message: 'can only be true: a condition with only a
                                source already means present'
                              rule: self
                          attribute:
                            description: |-
                              The attribute of this name: a value that the calling app or gateway
                              vouches for, such as a user's ID.
                            maxLength: 128
                            minLength: 1
                            type: string
                          bodyField:
                            description: |-
                              The field of this name in a JSON body, or in a URL-encoded or multipart
                              form. Dots lead into JSON objects, as in user.name. The client chooses its
                              value. The proxy and the middleware read it, and an app sends it in bodyFields.
                            maxLength: 128
                            minLength: 1
                            type: string
                          cidrs:
                            description: Holds if the value is an IP address in one
                              of these ranges, such as 10.0.0.0/8.
                            items:
                              description: CIDR is a range of IPv4 or IPv6 addresses.
                              maxLength: 43
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must be an address range such as 10.0.0.0/8
                                  or 2001:db8::/32; one address is 203.0.113.5/32
                                rule: isCIDR(self)
                            maxItems: 256
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          clientIP:
                            description: The client's address. Write {} for the default
                              prefixes.
                            properties:
                              ipv4Prefix:
                                description: 'How many leading bits of an IPv4 address
                                  count. Default: 32.'
                                format: int32
                                maximum: 32
                                minimum: 1
                                type: integer
                              ipv6Prefix:
                                description: |-
                                  How many leading bits of an IPv6 address count. Default: 64 in an
                                  identity, since one subscriber holds a whole /64, and 128 in a condition.
                                format: int32
                                maximum: 128
                                minimum: 1
                                type: integer
                            type: object
                          cookie:
                            description: The cookie of this name. The client chooses
                              its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          header:
                            description: |-
                              The request header of this name, in any letter case. The client chooses
                              its value, unless a gateway overwrites it.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          ignoreCase:
                            description: Makes values that differ only in letter case
                              the same.
                            type: boolean
                          in:
                            description: Holds if the value is one of these.
                            items:
                              description: Value is one value of a source.
                              maxLength: 512
                              minLength: 1
                              type: string
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          jwtClaim:
                            description: A claim of the bearer token. It is absent
                              unless the token verifies.
                            properties:
                              audience:
                                description: |-
                                  A value that the token's aud claim, a string or a list, must hold, such as
                                  https://api.example. Without it, a token that the issuer made for another
                                  app counts too. Adding or changing it keeps what clients have used.
                                maxLength: 512
                                minLength: 1
                                type: string
                              issuer:
                                description: |-
                                  The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                  from its --jwt-issuer flag: a policy never makes it fetch a URL.
                                maxLength: 512
                                minLength: 1
                                type: string
                              name:
                                description: The claim's name, such as sub.
                                maxLength: 256
                                minLength: 1
                                type: string
                            required:
                            - issuer
                            - name
                            type: object
                          notIn:
                            description: |-
                              Holds if the value is none of these. An absent source satisfies it in
                              routes, but not in exempt or overrides.
                            items:
                              description: Value is one value of a source.
                              maxLength: 512
                              minLength: 1
                              type: string
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          pathParam:
                            description: The segment that {name} matched in the route's
                              path.
                            maxLength: 128
                            minLength: 1
                            type: string
                          query:
                            description: The query parameter of this name. The client
                              chooses its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                          regex:
                            description: Holds if this RE2 expression matches the
                              whole value.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          requestPart:
                            description: 'Host, Path or Method: that part of the request,
                              in the normal form that routes match.'
                            enum:
                            - Host
                            - Path
                            - Method
                            type: string
                          reveal:
                            description: |-
                              In an identity, lets weir top, bans and usage show a header, cookie, query
                              or bodyField as it is. By default those may be secrets, and appear by hash.
                            type: boolean
                        type: object
                        x-kubernetes-validations:
                        - message: 'set exactly one of clientIP, header, cookie, query,
                            pathParam, attribute, jwtClaim, bodyField and requestPart;
                            clientIP is written clientIP: {}'
                          rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                            has(self.query), has(self.pathParam), has(self.attribute),
                            has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x,
                            x)'
                        - message: set only one of in, notIn, regex, cidrs and absent;
                            to test a source twice, write two conditions
                          rule: '[has(self.__in__), has(self.notIn), has(self.regex),
                            has(self.cidrs), has(self.absent)].filter(x, x).size()
                            <= 1'
                        - fieldPath: .reveal
                          message: 'only an identity is ever shown: remove reveal'
                          reason: FieldValueForbidden
                          rule: '!has(self.reveal)'
                        - fieldPath: .ignoreCase
                          message: 'an address has no letter case: remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                        - fieldPath: .ignoreCase
                          message: 'a requestPart is read in one letter case already:
                            remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                      maxItems: 8
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .cost
                    message: 'an exempt route is never charged: remove cost'
                    reason: FieldValueForbidden
                    rule: '!has(self.cost)'
                  - message: set only one of path, pathPrefix and pathRegex; for either
                      of two paths, write two routes
                    rule: '[has(self.path), has(self.pathPrefix), has(self.pathRegex)].filter(x,
                      x).size() <= 1'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              failMode:
                description: |-
                  What happens while Redis cannot answer. Open (default): allow. Closed:
                  answer 503. Local: each enforcer applies the whole limit in its own memory.
                enum:
                - Open
                - Closed
                - Local
                type: string
              identity:
                description: |-
                  Whom a request is counted against: the first of these that it has.
                  Omitted: one counter for everyone.
                items:
                  description: 'Identity is one way to tell clients apart: a source,
                    all, or shared.'
                  properties:
                    all:
                      description: One counter for each combination of these sources.
                        It is present when all of them are.
                      items:
                        description: |-
                          Source reads one value from a request. Exactly one field beside ignoreCase
                          and reveal is set. An empty value counts as absent.
                        properties:
                          attribute:
                            description: |-
                              The attribute of this name: a value that the calling app or gateway
                              vouches for, such as a user's ID.
                            maxLength: 128
                            minLength: 1
                            type: string
                          bodyField:
                            description: |-
                              The field of this name in a JSON body, or in a URL-encoded or multipart
                              form. Dots lead into JSON objects, as in user.name. The client chooses its
                              value. The proxy and the middleware read it, and an app sends it in bodyFields.
                            maxLength: 128
                            minLength: 1
                            type: string
                          clientIP:
                            description: The client's address. Write {} for the default
                              prefixes.
                            properties:
                              ipv4Prefix:
                                description: 'How many leading bits of an IPv4 address
                                  count. Default: 32.'
                                format: int32
                                maximum: 32
                                minimum: 1
                                type: integer
                              ipv6Prefix:
                                description: |-
                                  How many leading bits of an IPv6 address count. Default: 64 in an
                                  identity, since one subscriber holds a whole /64, and 128 in a condition.
                                format: int32
                                maximum: 128
                                minimum: 1
                                type: integer
                            type: object
                          cookie:
                            description: The cookie of this name. The client chooses
                              its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          header:
                            description: |-
                              The request header of this name, in any letter case. The client chooses
                              its value, unless a gateway overwrites it.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          ignoreCase:
                            description: Makes values that differ only in letter case
                              the same.
                            type: boolean
                          jwtClaim:
                            description: A claim of the bearer token. It is absent
                              unless the token verifies.
                            properties:
                              audience:
                                description: |-
                                  A value that the token's aud claim, a string or a list, must hold, such as
                                  https://api.example. Without it, a token that the issuer made for another
                                  app counts too. Adding or changing it keeps what clients have used.
                                maxLength: 512
                                minLength: 1
                                type: string
                              issuer:
                                description: |-
                                  The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                  from its --jwt-issuer flag: a policy never makes it fetch a URL.
                                maxLength: 512
                                minLength: 1
                                type: string
                              name:
                                description: The claim's name, such as sub.
                                maxLength: 256
                                minLength: 1
                                type: string
                            required:
                            - issuer
                            - name
                            type: object
                          pathParam:
                            description: The segment that {name} matched in the route's
                              path.
                            maxLength: 128
                            minLength: 1
                            type: string
                          query:
                            description: The query parameter of this name. The client
                              chooses its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                          requestPart:
                            description: 'Host, Path or Method: that part of the request,
                              in the normal form that routes match.'
                            enum:
                            - Host
                            - Path
                            - Method
                            type: string
                          reveal:
                            description: |-
                              In an identity, lets weir top, bans and usage show a header, cookie, query
                              or bodyField as it is. By default those may be secrets, and appear by hash.
                            type: boolean
                        type: object
                        x-kubernetes-validations:
                        - message: 'set exactly one of clientIP, header, cookie, query,
                            pathParam, attribute, jwtClaim, bodyField and requestPart;
                            clientIP is written clientIP: {}'
                          rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                            has(self.query), has(self.pathParam), has(self.attribute),
                            has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x,
                            x)'
                        - fieldPath: .reveal
                          message: 'only a header, cookie, query or bodyField appears
                            by hash: remove reveal'
                          reason: FieldValueForbidden
                          rule: '!has(self.reveal) || has(self.header) || has(self.cookie)
                            || has(self.query) || has(self.bodyField)'
                        - fieldPath: .ignoreCase
                          message: 'an address has no letter case: remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                        - fieldPath: .ignoreCase
                          message: 'a requestPart is read in one letter case already:
                            remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                      maxItems: 4
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    attribute:
                      description: |-
                        The attribute of this name: a value that the calling app or gateway
                        vouches for, such as a user's ID.
                      maxLength: 128
                      minLength: 1
                      type: string
                    bodyField:
                      description: |-
                        The field of this name in a JSON body, or in a URL-encoded or multipart
                        form. Dots lead into JSON objects, as in user.name. The client chooses its
                        value. The proxy and the middleware read it, and an app sends it in bodyFields.
                      maxLength: 128
                      minLength: 1
                      type: string
                    clientIP:
                      description: The client's address. Write {} for the default
                        prefixes.
                      properties:
                        ipv4Prefix:
                          description: 'How many leading bits of an IPv4 address count.
                            Default: 32.'
                          format: int32
                          maximum: 32
                          minimum: 1
                          type: integer
                        ipv6Prefix:
                          description: |-
                            How many leading bits of an IPv6 address count. Default: 64 in an
                            identity, since one subscriber holds a whole /64, and 128 in a condition.
                          format: int32
                          maximum: 128
                          minimum: 1
                          type: integer
                      type: object
                    cookie:
                      description: The cookie of this name. The client chooses its
                        value.
                      maxLength: 128
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be a name alone, without spaces, colon or value,
                          such as X-Api-Key
                        rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                    header:
                      description: |-
                        The request header of this name, in any letter case. The client chooses
                        its value, unless a gateway overwrites it.
                      maxLength: 128
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be a name alone, without spaces, colon or value,
                          such as X-Api-Key
                        rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                    ignoreCase:
                      description: Makes values that differ only in letter case the
                        same.
                      type: boolean
                    jwtClaim:
                      description: A claim of the bearer token. It is absent unless
                        the token verifies.
                      properties:
                        audience:
                          description: |-
                            A value that the token's aud claim, a string or a list, must hold, such as
                            https://api.example. Without it, a token that the issuer made for another
                            app counts too. Adding or changing it keeps what clients have used.
                          maxLength: 512
                          minLength: 1
                          type: string
                        issuer:
                          description: |-
                            The token's iss claim, exactly. The enforcer must have this issuer's keys,
                            from its --jwt-issuer flag: a policy never makes it fetch a URL.
                          maxLength: 512
                          minLength: 1
                          type: string
                        name:
                          description: The claim's name, such as sub.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - issuer
                      - name
                      type: object
                    pathParam:
                      description: The segment that {name} matched in the route's
                        path.
                      maxLength: 128
                      minLength: 1
                      type: string
                    query:
                      description: The query parameter of this name. The client chooses
                        its value.
                      maxLength: 128
                      minLength: 1
                      type: string
                    requestPart:
                      description: 'Host, Path or Method: that part of the request,
                        in the normal form that routes match.'
                      enum:
                      - Host
                      - Path
                      - Method
                      type: string
                    reveal:
                      description: |-
                        In an identity, lets weir top, bans and usage show a header, cookie, query
                        or bodyField as it is. By default those may be secrets, and appear by hash.
                      type: boolean
                    shared:
                      description: One counter for everyone. Write {}.
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: 'set exactly one of clientIP, header, cookie, query,
                      pathParam, attribute, jwtClaim, bodyField, requestPart, all
                      and shared; clientIP is written clientIP: {}, and a combination
                      all: [...]'
                    rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                      has(self.query), has(self.pathParam), has(self.attribute), has(self.jwtClaim),
                      has(self.bodyField), has(self.requestPart), has(self.all), has(self.shared)].exists_one(x,
                      x)'
                  - fieldPath: .ignoreCase
                    message: 'applies to one source: move it into the sources of all,
                      or remove it'
                    reason: FieldValueForbidden
                    rule: '!has(self.ignoreCase) || !(has(self.all) || has(self.shared))'
                  - fieldPath: .reveal
                    message: 'only a header, cookie, query or bodyField appears by
                      hash: put reveal beside one of those, or remove it'
                    reason: FieldValueForbidden
                    rule: '!has(self.reveal) || has(self.header) || has(self.cookie)
                      || has(self.query) || has(self.bodyField)'
                  - fieldPath: .ignoreCase
                    message: 'an address has no letter case: remove ignoreCase'
                    reason: FieldValueForbidden
                    rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                  - fieldPath: .ignoreCase
                    message: 'a requestPart is read in one letter case already: remove
                      ignoreCase'
                    reason: FieldValueForbidden
                    rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'every request has the shared identity, so nothing after
                    it is tried: put shared last'
                  rule: self.all(i, !has(i.shared)) || (self.exists_one(i, has(i.shared))
                    && has(self[size(self) - 1].shared))
              limits:
                description: A request must fit every one of these limits.
                items:
                  description: |-
                    Limit is one rate, and the algorithm that holds clients to it. Changing a
                    count, a capacity or maxHold keeps what clients have used. Changing the name,
                    algorithm, period, start or time zone begins afresh.
                  properties:
                    algorithm:
                      description: |-
                        FixedWindow: COUNT in each window.
                        SlidingWindow: this window's count plus a share of the last one's; approximate.
                        SlidingLog: exactly COUNT in any span of PERIOD.
                        TokenBucket: bursts up to capacity, and refills at rate.
                        LeakyBucket: holds up to capacity requests, and releases them evenly at rate.
                        BloomFilter: each identity once in each window, in fixed memory.
                        Concurrency: up to capacity requests in flight at once.
                      enum:
                      - FixedWindow
                      - SlidingWindow
                      - SlidingLog
                      - TokenBucket
                      - LeakyBucket
                      - BloomFilter
                      - Concurrency
                      type: string
                    capacity:
                      description: |-
                        For TokenBucket, the largest burst. For LeakyBucket, how many requests
                        it holds. Both default to the COUNT of rate. For BloomFilter, which
                        requires it, how many identities are expected in one window. For
                        Concurrency, which requires it, how many requests may be in flight.
                      format: int64
                      maximum: 999999999999999
                      minimum: 1
                      type: integer
                    costFrom:
                      description: 'For counts: Cost, where the proxy and the middleware
                        read the real cost.'
                      properties:
                        llmTokens:
                          description: |-
                            The tokens that an LLM reports, in the format of OpenAI, Anthropic or
                            Gemini, whole or streamed: Total, Input or Output.
                          enum:
                          - Total
                          - Input
                          - Output
                          type: string
                        responseHeader:
                          description: |-
                            The response header of this name, which holds a whole number. If it is
                            missing or holds anything else, the reservation stands.
                          maxLength: 128
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name alone, without spaces, colon or
                              value, such as X-Api-Key
                            rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                      type: object
                      x-kubernetes-validations:
                      - message: 'set exactly one of llmTokens and responseHeader,
                          such as llmTokens: Total'
                        rule: has(self.llmTokens) != has(self.responseHeader)
                    countFrom:
                      description: |-
                        The attribute or jwtClaim that holds the request's own COUNT, or for
                        Concurrency its capacity. A request without it gets that of the limit, and
                        any value but a whole number is a 400. Usage is kept when the value changes.
                        It does not reach the overrides, which may have a countFrom of their own.
                      properties:
                        attribute:
                          description: |-
                            The attribute of this name: a value that the calling app or gateway
                            vouches for, such as a user's ID.
                          maxLength: 128
                          minLength: 1
                          type: string
                        bodyField:
                          description: |-
                            The field of this name in a JSON body, or in a URL-encoded or multipart
                            form. Dots lead into JSON objects, as in user.name. The client chooses its
                            value. The proxy and the middleware read it, and an app sends it in bodyFields.
                          maxLength: 128
                          minLength: 1
                          type: string
                        clientIP:
                          description: The client's address. Write {} for the default
                            prefixes.
                          properties:
                            ipv4Prefix:
                              description: 'How many leading bits of an IPv4 address
                                count. Default: 32.'
                              format: int32
                              maximum: 32
                              minimum: 1
                              type: integer
                            ipv6Prefix:
                              description: |-
                                How many leading bits of an IPv6 address count. Default: 64 in an
                                identity, since one subscriber holds a whole /64, and 128 in a condition.
                              format: int32
                              maximum: 128
                              minimum: 1
                              type: integer
                          type: object
                        cookie:
                          description: The cookie of this name. The client chooses
                            its value.
                          maxLength: 128
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name alone, without spaces, colon or
                              value, such as X-Api-Key
                            rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                        header:
                          description: |-
                            The request header of this name, in any letter case. The client chooses
                            its value, unless a gateway overwrites it.
                          maxLength: 128
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name alone, without spaces, colon or
                              value, such as X-Api-Key
                            rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                        ignoreCase:
                          description: Makes values that differ only in letter case
                            the same.
                          type: boolean
                        jwtClaim:
                          description: A claim of the bearer token. It is absent unless
                            the token verifies.
                          properties:
                            audience:
                              description: |-
                                A value that the token's aud claim, a string or a list, must hold, such as
                                https://api.example. Without it, a token that the issuer made for another
                                app counts too. Adding or changing it keeps what clients have used.
                              maxLength: 512
                              minLength: 1
                              type: string
                            issuer:
                              description: |-
                                The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                from its --jwt-issuer flag: a policy never makes it fetch a URL.
                              maxLength: 512
                              minLength: 1
                              type: string
                            name:
                              description: The claim's name, such as sub.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - issuer
                          - name
                          type: object
                        pathParam:
                          description: The segment that {name} matched in the route's
                            path.
                          maxLength: 128
                          minLength: 1
                          type: string
                        query:
                          description: The query parameter of this name. The client
                            chooses its value.
                          maxLength: 128
                          minLength: 1
                          type: string
                        requestPart:
                          description: 'Host, Path or Method: that part of the request,
                            in the normal form that routes match.'
                          enum:
                          - Host
                          - Path
                          - Method
                          type: string
                        reveal:
                          description: |-
                            In an identity, lets weir top, bans and usage show a header, cookie, query
                            or bodyField as it is. By default those may be secrets, and appear by hash.
                          type: boolean
                      type: object
                      x-kubernetes-validations:
                      - message: 'must be one attribute or one jwtClaim, which a client
                          cannot choose, and nothing else: write one such as {attribute:
                          quota}'
                        rule: has(self.attribute) != has(self.jwtClaim) && !(has(self.clientIP)
                          || has(self.header) || has(self.cookie) || has(self.query)
                          || has(self.pathParam) || has(self.bodyField) || has(self.requestPart)
                          || has(self.ignoreCase) || has(self.reveal))
                      - fieldPath: .ignoreCase
                        message: 'an address has no letter case: remove ignoreCase'
                        reason: FieldValueForbidden
                        rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                      - fieldPath: .ignoreCase
                        message: 'a requestPart is read in one letter case already:
                          remove ignoreCase'
                        reason: FieldValueForbidden
                        rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                    countStatuses:
                      description: |-
                        Counts only the requests that end with one of these statuses, such as
                        ["401", "403"] or ["5xx"]. Every request is charged first, and gets the
                        charge back when it is settled with any other status.
                      items:
                        description: Status is an HTTP status, such as "401", or a
                          class of them, such as "5xx".
                        maxLength: 16
                        type: string
                        x-kubernetes-validations:
                        - message: must be a quoted HTTP status from '100' to '599',
                            or a class such as '5xx'
                          rule: self.matches('^[1-5]([0-9][0-9]|xx)$')
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    counts:
                      description: |-
                        Requests (default) charges the route's cost, or 1. Cost charges the
                        number that the caller sends, such as LLM tokens, and accepts adjustments.
                        Distinct admits COUNT different values of distinct.
                      enum:
                      - Requests
                      - Cost
                      - Distinct
                      type: string
                    distinct:
                      description: |-
                        For counts: Distinct, the source whose different values are counted, such
                        as {bodyField: username}. A value that the window has seen already is free.
                      properties:
                        attribute:
                          description: |-
                            The attribute of this name: a value that the calling app or gateway
                            vouches for, such as a user's ID.
                          maxLength: 128
                          minLength: 1
                          type: string
                        bodyField:
                          description: |-
                            The field of this name in a JSON body, or in a URL-encoded or multipart
                            form. Dots lead into JSON objects, as in user.name. The client chooses its
                            value. The proxy and the middleware read it, and an app sends it in bodyFields.
                          maxLength: 128
                          minLength: 1
                          type: string
                        clientIP:
                          description: The client's address. Write {} for the default
                            prefixes.
                          properties:
                            ipv4Prefix:
                              description: 'How many leading bits of an IPv4 address
                                count. Default: 32.'
                              format: int32
                              maximum: 32
                              minimum: 1
                              type: integer
                            ipv6Prefix:
                              description: |-
                                How many leading bits of an IPv6 address count. Default: 64 in an
                                identity, since one subscriber holds a whole /64, and 128 in a condition.
                              format: int32
                              maximum: 128
                              minimum: 1
                              type: integer
                          type: object
                        cookie:
                          description: The cookie of this name. The client chooses
                            its value.
                          maxLength: 128
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name alone, without spaces, colon or
                              value, such as X-Api-Key
                            rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                        header:
                          description: |-
                            The request header of this name, in any letter case. The client chooses
                            its value, unless a gateway overwrites it.
                          maxLength: 128
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name alone, without spaces, colon or
                              value, such as X-Api-Key
                            rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                        ignoreCase:
                          description: Makes values that differ only in letter case
                            the same.
                          type: boolean
                        jwtClaim:
                          description: A claim of the bearer token. It is absent unless
                            the token verifies.
                          properties:
                            audience:
                              description: |-
                                A value that the token's aud claim, a string or a list, must hold, such as
                                https://api.example. Without it, a token that the issuer made for another
                                app counts too. Adding or changing it keeps what clients have used.
                              maxLength: 512
                              minLength: 1
                              type: string
                            issuer:
                              description: |-
                                The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                from its --jwt-issuer flag: a policy never makes it fetch a URL.
                              maxLength: 512
                              minLength: 1
                              type: string
                            name:
                              description: The claim's name, such as sub.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - issuer
                          - name
                          type: object
                        pathParam:
                          description: The segment that {name} matched in the route's
                            path.
                          maxLength: 128
                          minLength: 1
                          type: string
                        query:
                          description: The query parameter of this name. The client
                            chooses its value.
                          maxLength: 128
                          minLength: 1
                          type: string
                        requestPart:
                          description: 'Host, Path or Method: that part of the request,
                            in the normal form that routes match.'
                          enum:
                          - Host
                          - Path
                          - Method
                          type: string
                        reveal:
                          description: |-
                            In an identity, lets weir top, bans and usage show a header, cookie, query
                            or bodyField as it is. By default those may be secrets, and appear by hash.
                          type: boolean
                      type: object
                      x-kubernetes-validations:
                      - message: 'set exactly one of clientIP, header, cookie, query,
                          pathParam, attribute, jwtClaim, bodyField and requestPart;
                          clientIP is written clientIP: {}'
                        rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                          has(self.query), has(self.pathParam), has(self.attribute),
                          has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x,
                          x)'
                      - fieldPath: .reveal
                        message: 'only an identity is ever shown: remove reveal'
                        reason: FieldValueForbidden
                        rule: '!has(self.reveal)'
                      - fieldPath: .ignoreCase
                        message: 'an address has no letter case: remove ignoreCase'
                        reason: FieldValueForbidden
                        rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                      - fieldPath: .ignoreCase
                        message: 'a requestPart is read in one letter case already:
                          remove ignoreCase'
                        reason: FieldValueForbidden
                        rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                    falsePositiveRate:
                      description: |-
                        For BloomFilter, the share of newcomers that a full filter wrongly denies,
                        as a quoted decimal from "0.000000001" to "0.1". Default: "0.001".
                      maxLength: 16
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be a quoted decimal from 0.000000001 to 0.1,
                          such as '0.001' for one in a thousand
                        rule: self.matches(r'^0\.(10*|0{1,8}[1-9][0-9]*)$')
                    identity:
                      description: Replaces the policy's identity for this limit.
                      items:
                        description: 'Identity is one way to tell clients apart: a
                          source, all, or shared.'
                        properties:
                          all:
                            description: One counter for each combination of these
                              sources. It is present when all of them are.
                            items:
                              description: |-
                                Source reads one value from a request. Exactly one field beside ignoreCase
                                and reveal is set. An empty value counts as absent.
                              properties:
                                attribute:
                                  description: |-
                                    The attribute of this name: a value that the calling app or gateway
                                    vouches for, such as a user's ID.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                bodyField:
                                  description: |-
                                    The field of this name in a JSON body, or in a URL-encoded or multipart
                                    form. Dots lead into JSON objects, as in user.name. The client chooses its
                                    value. The proxy and the middleware read it, and an app sends it in bodyFields.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                clientIP:
                                  description: The client's address. Write {} for
                                    the default prefixes.
                                  properties:
                                    ipv4Prefix:
                                      description: 'How many leading bits of an IPv4
                                        address count. Default: 32.'
                                      format: int32
                                      maximum: 32
                                      minimum: 1
                                      type: integer
                                    ipv6Prefix:
                                      description: |-
                                        How many leading bits of an IPv6 address count. Default: 64 in an
                                        identity, since one subscriber holds a whole /64, and 128 in a condition.
                                      format: int32
                                      maximum: 128
                                      minimum: 1
                                      type: integer
                                  type: object
                                cookie:
                                  description: The cookie of this name. The client
                                    chooses its value.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a name alone, without spaces,
                                      colon or value, such as X-Api-Key
                                    rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                                header:
                                  description: |-
                                    The request header of this name, in any letter case. The client chooses
                                    its value, unless a gateway overwrites it.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a name alone, without spaces,
                                      colon or value, such as X-Api-Key
                                    rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                                ignoreCase:
                                  description: Makes values that differ only in letter
                                    case the same.
                                  type: boolean
                                jwtClaim:
                                  description: A claim of the bearer token. It is
                                    absent unless the token verifies.
                                  properties:
                                    audience:
                                      description: |-
                                        A value that the token's aud claim, a string or a list, must hold, such as
                                        https://api.example. Without it, a token that the issuer made for another
                                        app counts too. Adding or changing it keeps what clients have used.
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    issuer:
                                      description: |-
                                        The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                        from its --jwt-issuer flag: a policy never makes it fetch a URL.
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    name:
                                      description: The claim's name, such as sub.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                  required:
                                  - issuer
                                  - name
                                  type: object
                                pathParam:
                                  description: The segment that {name} matched in
                                    the route's path.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                query:
                                  description: The query parameter of this name. The
                                    client chooses its value.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                requestPart:
                                  description: 'Host, Path or Method: that part of
                                    the request, in the normal form that routes match.'
                                  enum:
                                  - Host
                                  - Path
                                  - Method
                                  type: string
                                reveal:
                                  description: |-
                                    In an identity, lets weir top, bans and usage show a header, cookie, query
                                    or bodyField as it is. By default those may be secrets, and appear by hash.
                                  type: boolean
                              type: object
                              x-kubernetes-validations:
                              - message: 'set exactly one of clientIP, header, cookie,
                                  query, pathParam, attribute, jwtClaim, bodyField
                                  and requestPart; clientIP is written clientIP: {}'
                                rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                                  has(self.query), has(self.pathParam), has(self.attribute),
                                  has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x,
                                  x)'
                              - fieldPath: .reveal
                                message: 'only a header, cookie, query or bodyField
                                  appears by hash: remove reveal'
                                reason: FieldValueForbidden
                                rule: '!has(self.reveal) || has(self.header) || has(self.cookie)
                                  || has(self.query) || has(self.bodyField)'
                              - fieldPath: .ignoreCase
                                message: 'an address has no letter case: remove ignoreCase'
                                reason: FieldValueForbidden
                                rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                              - fieldPath: .ignoreCase
                                message: 'a requestPart is read in one letter case
                                  already: remove ignoreCase'
                                reason: FieldValueForbidden
                                rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                            maxItems: 4
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          attribute:
                            description: |-
                              The attribute of this name: a value that the calling app or gateway
                              vouches for, such as a user's ID.
                            maxLength: 128
                            minLength: 1
                            type: string
                          bodyField:
                            description: |-
                              The field of this name in a JSON body, or in a URL-encoded or multipart
                              form. Dots lead into JSON objects, as in user.name. The client chooses its
                              value. The proxy and the middleware read it, and an app sends it in bodyFields.
                            maxLength: 128
                            minLength: 1
                            type: string
                          clientIP:
                            description: The client's address. Write {} for the default
                              prefixes.
                            properties:
                              ipv4Prefix:
                                description: 'How many leading bits of an IPv4 address
                                  count. Default: 32.'
                                format: int32
                                maximum: 32
                                minimum: 1
                                type: integer
                              ipv6Prefix:
                                description: |-
                                  How many leading bits of an IPv6 address count. Default: 64 in an
                                  identity, since one subscriber holds a whole /64, and 128 in a condition.
                                format: int32
                                maximum: 128
                                minimum: 1
                                type: integer
                            type: object
                          cookie:
                            description: The cookie of this name. The client chooses
                              its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          header:
                            description: |-
                              The request header of this name, in any letter case. The client chooses
                              its value, unless a gateway overwrites it.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          ignoreCase:
                            description: Makes values that differ only in letter case
                              the same.
                            type: boolean
                          jwtClaim:
                            description: A claim of the bearer token. It is absent
                              unless the token verifies.
                            properties:
                              audience:
                                description: |-
                                  A value that the token's aud claim, a string or a list, must hold, such as
                                  https://api.example. Without it, a token that the issuer made for another
                                  app counts too. Adding or changing it keeps what clients have used.
                                maxLength: 512
                                minLength: 1
                                type: string
                              issuer:
                                description: |-
                                  The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                  from its --jwt-issuer flag: a policy never makes it fetch a URL.
                                maxLength: 512
                                minLength: 1
                                type: string
                              name:
                                description: The claim's name, such as sub.
                                maxLength: 256
                                minLength: 1
                                type: string
                            required:
                            - issuer
                            - name
                            type: object
                          pathParam:
                            description: The segment that {name} matched in the route's
                              path.
                            maxLength: 128
                            minLength: 1
                            type: string
                          query:
                            description: The query parameter of this name. The client
                              chooses its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                          requestPart:
                            description: 'Host, Path or Method: that part of the request,
                              in the normal form that routes match.'
                            enum:
                            - Host
                            - Path
                            - Method
                            type: string
                          reveal:
                            description: |-
                              In an identity, lets weir top, bans and usage show a header, cookie, query
                              or bodyField as it is. By default those may be secrets, and appear by hash.
                            type: boolean
                          shared:
                            description: One counter for everyone. Write {}.
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'set exactly one of clientIP, header, cookie, query,
                            pathParam, attribute, jwtClaim, bodyField, requestPart,
                            all and shared; clientIP is written clientIP: {}, and
                            a combination all: [...]'
                          rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                            has(self.query), has(self.pathParam), has(self.attribute),
                            has(self.jwtClaim), has(self.bodyField), has(self.requestPart),
                            has(self.all), has(self.shared)].exists_one(x, x)'
                        - fieldPath: .ignoreCase
                          message: 'applies to one source: move it into the sources
                            of all, or remove it'
                          reason: FieldValueForbidden
                          rule: '!has(self.ignoreCase) || !(has(self.all) || has(self.shared))'
                        - fieldPath: .reveal
                          message: 'only a header, cookie, query or bodyField appears
                            by hash: put reveal beside one of those, or remove it'
                          reason: FieldValueForbidden
                          rule: '!has(self.reveal) || has(self.header) || has(self.cookie)
                            || has(self.query) || has(self.bodyField)'
                        - fieldPath: .ignoreCase
                          message: 'an address has no letter case: remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                        - fieldPath: .ignoreCase
                          message: 'a requestPart is read in one letter case already:
                            remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                      maxItems: 8
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'every request has the shared identity, so nothing
                          after it is tried: put shared last'
                        rule: self.all(i, !has(i.shared)) || (self.exists_one(i, has(i.shared))
                          && has(self[size(self) - 1].shared))
                    maxDelay:
                      description: |-
                        For TokenBucket, how long a request may wait for a token before it is
                        denied, such as 500ms. Default: it does not wait.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: must be a whole number from 1 to 999999 and one unit,
                          such as 500ms, 90s, 10m, 36h, 7d or 2w
                        rule: self.matches(r'^[1-9][0-9]{0,5}(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week)s?)$')
                    maxHold:
                      description: |-
                        For Concurrency, how long a slot is held after it was taken or last
                        renewed, if nobody settles the request's receipt. From 1s to 1d. Default: 1m.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: must be a whole number from 1 to 999999 and one unit,
                          such as 500ms, 90s, 10m, 36h, 7d or 2w
                        rule: self.matches(r'^[1-9][0-9]{0,5}(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week)s?)$')
                    name:
                      description: Names the limit in answers, metrics and its counters'
                        keys.
                      maxLength: 63
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be letters, digits, dashes, dots and underscores,
                          and begin with a letter or digit, such as per-user
                        rule: self.matches(r'^[A-Za-z0-9][\w.-]*$')
                    overrides:
                      description: Other rates for some requests. The first whose
                        conditions hold applies.
                      items:
                        description: Override replaces a limit's rate and capacity
                          for some requests.
                        properties:
                          capacity:
                            description: |-
                              For TokenBucket, LeakyBucket and Concurrency, replaces the limit's
                              capacity. Default for a bucket: the COUNT of this override's rate.
                            format: int64
                            maximum: 999999999999999
                            minimum: 1
                            type: integer
                          countFrom:
                            description: |-
                              The attribute or jwtClaim that holds the request's own COUNT, or for
                              Concurrency its capacity. A request without it gets that of this override.
                            properties:
                              attribute:
                                description: |-
                                  The attribute of this name: a value that the calling app or gateway
                                  vouches for, such as a user's ID.
                                maxLength: 128
                                minLength: 1
                                type: string
                              bodyField:
                                description: |-
                                  The field of this name in a JSON body, or in a URL-encoded or multipart
                                  form. Dots lead into JSON objects, as in user.name. The client chooses its
                                  value. The proxy and the middleware read it, and an app sends it in bodyFields.
                                maxLength: 128
                                minLength: 1
                                type: string
                              clientIP:
                                description: The client's address. Write {} for the
                                  default prefixes.
                                properties:
                                  ipv4Prefix:
                                    description: 'How many leading bits of an IPv4
                                      address count. Default: 32.'
                                    format: int32
                                    maximum: 32
                                    minimum: 1
                                    type: integer
                                  ipv6Prefix:
                                    description: |-
                                      How many leading bits of an IPv6 address count. Default: 64 in an
                                      identity, since one subscriber holds a whole /64, and 128 in a condition.
                                    format: int32
                                    maximum: 128
                                    minimum: 1
                                    type: integer
                                type: object
                              cookie:
                                description: The cookie of this name. The client chooses
                                  its value.
                                maxLength: 128
                                minLength: 1
                                type: string
                                x-kubernetes-validations:
                                - message: must be a name alone, without spaces, colon
                                    or value, such as X-Api-Key
                                  rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                              header:
                                description: |-
                                  The request header of this name, in any letter case. The client chooses
                                  its value, unless a gateway overwrites it.
                                maxLength: 128
                                minLength: 1
                                type: string
                                x-kubernetes-validations:
                                - message: must be a name alone, without spaces, colon
                                    or value, such as X-Api-Key
                                  rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                              ignoreCase:
                                description: Makes values that differ only in letter
                                  case the same.
                                type: boolean
                              jwtClaim:
                                description: A claim of the bearer token. It is absent
                                  unless the token verifies.
                                properties:
                                  audience:
                                    description: |-
                                      A value that the token's aud claim, a string or a list, must hold, such as
                                      https://api.example. Without it, a token that the issuer made for another
                                      app counts too. Adding or changing it keeps what clients have used.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  issuer:
                                    description: |-
                                      The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                      from its --jwt-issuer flag: a policy never makes it fetch a URL.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  name:
                                    description: The claim's name, such as sub.
                                    maxLength: 256
                                    minLength: 1
                                    type: string
                                required:
                                - issuer
                                - name
                                type: object
                              pathParam:
                                description: The segment that {name} matched in the
                                  route's path.
                                maxLength: 128
                                minLength: 1
                                type: string
                              query:
                                description: The query parameter of this name. The
                                  client chooses its value.
                                maxLength: 128
                                minLength: 1
                                type: string
                              requestPart:
                                description: 'Host, Path or Method: that part of the
                                  request, in the normal form that routes match.'
                                enum:
                                - Host
                                - Path
                                - Method
                                type: string
                              reveal:
                                description: |-
                                  In an identity, lets weir top, bans and usage show a header, cookie, query
                                  or bodyField as it is. By default those may be secrets, and appear by hash.
                                type: boolean
                            type: object
                            x-kubernetes-validations:
                            - message: 'must be one attribute or one jwtClaim, which
                                a client cannot choose, and nothing else: write one
                                such as {attribute: quota}'
                              rule: has(self.attribute) != has(self.jwtClaim) && !(has(self.clientIP)
                                || has(self.header) || has(self.cookie) || has(self.query)
                                || has(self.pathParam) || has(self.bodyField) || has(self.requestPart)
                                || has(self.ignoreCase) || has(self.reveal))
                            - fieldPath: .ignoreCase
                              message: 'an address has no letter case: remove ignoreCase'
                              reason: FieldValueForbidden
                              rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                            - fieldPath: .ignoreCase
                              message: 'a requestPart is read in one letter case already:
                                remove ignoreCase'
                              reason: FieldValueForbidden
                              rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                          rate:
                            description: Replaces the limit's rate. Every algorithm
                              but Concurrency requires it.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be COUNT/PERIOD, such as 2/s, 5/10m,
                                100/minute or 50000/month: a whole COUNT of up to
                                15 digits, and one of the units ms, s, m, h, d, w,
                                sec, min, hr, second, minute, hour, day, week and
                                month'
                              rule: self.matches(r'^(0|[1-9][0-9]{0,14})/([1-9][0-9]{0,5})?(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week|month)s?)$')
                          when:
                            description: |-
                              Conditions that must all hold. A source that the request repeats must
                              satisfy its condition with every value.
                            items:
                              description: |-
                                Condition tests one source of the request, by at most one of in, notIn,
                                regex, cidrs and absent. With none of them, it holds if the source is present.
                              properties:
                                absent:
                                  description: Holds if the request lacks the source,
                                    or its value is empty.
                                  type: boolean
                                  x-kubernetes-validations:
                                  - message: 'can only be true: a condition with only
                                      a source already means present'
                                    rule: self
                                attribute:
                                  description: |-
                                    The attribute of this name: a value that the calling app or gateway
                                    vouches for, such as a user's ID.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                bodyField:
                                  description: |-
                                    The field of this name in a JSON body, or in a URL-encoded or multipart
                                    form. Dots lead into JSON objects, as in user.name. The client chooses its
                                    value. The proxy and the middleware read it, and an app sends it in bodyFields.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                cidrs:
                                  description: Holds if the value is an IP address
                                    in one of these ranges, such as 10.0.0.0/8.
                                  items:
                                    description: CIDR is a range of IPv4 or IPv6 addresses.
                                    maxLength: 43
                                    minLength: 1
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be an address range such as 10.0.0.0/8
                                        or 2001:db8::/32; one address is 203.0.113.5/32
                                      rule: isCIDR(self)
                                  maxItems: 256
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                                clientIP:
                                  description: The client's address. Write {} for
                                    the default prefixes.
                                  properties:
                                    ipv4Prefix:
                                      description: 'How many leading bits of an IPv4
                                        address count. Default: 32.'
                                      format: int32
                                      maximum: 32
                                      minimum: 1
                                      type: integer
                                    ipv6Prefix:
                                      description: |-
                                        How many leading bits of an IPv6 address count. Default: 64 in an
                                        identity, since one subscriber holds a whole /64, and 128 in a condition.
                                      format: int32
                                      maximum: 128
                                      minimum: 1
                                      type: integer
                                  type: object
                                cookie:
                                  description: The cookie of this name. The client
                                    chooses its value.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a name alone, without spaces,
                                      colon or value, such as X-Api-Key
                                    rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                                header:
                                  description: |-
                                    The request header of this name, in any letter case. The client chooses
                                    its value, unless a gateway overwrites it.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a name alone, without spaces,
                                      colon or value, such as X-Api-Key
                                    rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                                ignoreCase:
                                  description: Makes values that differ only in letter
                                    case the same.
                                  type: boolean
                                in:
                                  description: Holds if the value is one of these.
                                  items:
                                    description: Value is one value of a source.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  maxItems: 64
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                                jwtClaim:
                                  description: A claim of the bearer token. It is
                                    absent unless the token verifies.
                                  properties:
                                    audience:
                                      description: |-
                                        A value that the token's aud claim, a string or a list, must hold, such as
                                        https://api.example. Without it, a token that the issuer made for another
                                        app counts too. Adding or changing it keeps what clients have used.
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    issuer:
                                      description: |-
                                        The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                        from its --jwt-issuer flag: a policy never makes it fetch a URL.
                                      maxLength: 512
                                      minLength: 1
                                      type: string
                                    name:
                                      description: The claim's name, such as sub.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                  required:
                                  - issuer
                                  - name
                                  type: object
                                notIn:
                                  description: |-
                                    Holds if the value is none of these. An absent source satisfies it in
                                    routes, but not in exempt or overrides.
                                  items:
                                    description: Value is one value of a source.
                                    maxLength: 512
                                    minLength: 1
                                    type: string
                                  maxItems: 64
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                                pathParam:
                                  description: The segment that {name} matched in
                                    the route's path.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                query:
                                  description: The query parameter of this name. The
                                    client chooses its value.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                regex:
                                  description: Holds if this RE2 expression matches
                                    the whole value.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                requestPart:
                                  description: 'Host, Path or Method: that part of
                                    the request, in the normal form that routes match.'
                                  enum:
                                  - Host
                                  - Path
                                  - Method
                                  type: string
                                reveal:
                                  description: |-
                                    In an identity, lets weir top, bans and usage show a header, cookie, query
                                    or bodyField as it is. By default those may be secrets, and appear by hash.
                                  type: boolean
                              type: object
                              x-kubernetes-validations:
                              - message: 'set exactly one of clientIP, header, cookie,
                                  query, pathParam, attribute, jwtClaim, bodyField
                                  and requestPart; clientIP is written clientIP: {}'
                                rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                                  has(self.query), has(self.pathParam), has(self.attribute),
                                  has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x,
                                  x)'
                              - message: set only one of in, notIn, regex, cidrs and
                                  absent; to test a source twice, write two conditions
                                rule: '[has(self.__in__), has(self.notIn), has(self.regex),
                                  has(self.cidrs), has(self.absent)].filter(x, x).size()
                                  <= 1'
                              - fieldPath: .reveal
                                message: 'only an identity is ever shown: remove reveal'
                                reason: FieldValueForbidden
                                rule: '!has(self.reveal)'
                              - fieldPath: .ignoreCase
                                message: 'an address has no letter case: remove ignoreCase'
                                reason: FieldValueForbidden
                                rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                              - fieldPath: .ignoreCase
                                message: 'a requestPart is read in one letter case
                                  already: remove ignoreCase'
                                reason: FieldValueForbidden
                                rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                            maxItems: 8
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - when
                        type: object
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    penalty:
                      description: Bans an identity that this limit keeps denying.
                      properties:
                        after:
                          description: How many denials by this limit bring a ban.
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                        ban:
                          description: The length of the first ban, such as 10m.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: must be a whole number from 1 to 999999 and one
                              unit, such as 500ms, 90s, 10m, 36h, 7d or 2w
                            rule: self.matches(r'^[1-9][0-9]{0,5}(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week)s?)$')
                        maxBan:
                          description: 'Each repeat doubles the ban, up to this. Default:
                            ban.'
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: must be a whole number from 1 to 999999 and one
                              unit, such as 500ms, 90s, 10m, 36h, 7d or 2w
                            rule: self.matches(r'^[1-9][0-9]{0,5}(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week)s?)$')
                        within:
                          description: The time in which those denials must fall,
                            such as 1m.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: must be a whole number from 1 to 999999 and one
                              unit, such as 500ms, 90s, 10m, 36h, 7d or 2w
                            rule: self.matches(r'^[1-9][0-9]{0,5}(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week)s?)$')
                      required:
                      - after
                      - ban
                      - within
                      type: object
                    perRoute:
                      description: Counts each of the policy's routes apart. By default
                        they share a counter.
                      type: boolean
                    rate:
                      description: |-
                        COUNT/PERIOD, such as 2/s, 5/10m, 100/minute, 1000/d or 50000/month.
                        A COUNT of 0 denies every request. Every algorithm but Concurrency requires it.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be COUNT/PERIOD, such as 2/s, 5/10m, 100/minute
                          or 50000/month: a whole COUNT of up to 15 digits, and one
                          of the units ms, s, m, h, d, w, sec, min, hr, second, minute,
                          hour, day, week and month'
                        rule: self.matches(r'^(0|[1-9][0-9]{0,14})/([1-9][0-9]{0,5})?(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week|month)s?)$')
                    reserve:
                      description: |-
                        For counts: Cost, what a request is charged until it is settled, if the
                        caller sends no cost. With llmTokens it stands for the most output, if the
                        request's body names none. Default: with llmTokens, 1024 or a tenth of the
                        limit, whichever is less; with responseHeader or countStatuses, 1.
                      format: int64
                      maximum: 999999999999999
                      minimum: 1
                      type: integer
                    resetDayFrom:
                      description: |-
                        For a FixedWindow with a rate in months, the attribute or jwtClaim that holds
                        the day, 1 to 31, on which this customer's month begins. A shorter month has
                        it on its last day. Default: 1. A change of day never ends a month early.
                      properties:
                        attribute:
                          description: |-
                            The attribute of this name: a value that the calling app or gateway
                            vouches for, such as a user's ID.
                          maxLength: 128
                          minLength: 1
                          type: string
                        bodyField:
                          description: |-
                            The field of this name in a JSON body, or in a URL-encoded or multipart
                            form. Dots lead into JSON objects, as in user.name. The client chooses its
                            value. The proxy and the middleware read it, and an app sends it in bodyFields.
                          maxLength: 128
                          minLength: 1
                          type: string
                        clientIP:
                          description: The client's address. Write {} for the default
                            prefixes.
                          properties:
                            ipv4Prefix:
                              description: 'How many leading bits of an IPv4 address
                                count. Default: 32.'
                              format: int32
                              maximum: 32
                              minimum: 1
                              type: integer
                            ipv6Prefix:
                              description: |-
                                How many leading bits of an IPv6 address count. Default: 64 in an
                                identity, since one subscriber holds a whole /64, and 128 in a condition.
                              format: int32
                              maximum: 128
                              minimum: 1
                              type: integer
                          type: object
                        cookie:
                          description: The cookie of this name. The client chooses
                            its value.
                          maxLength: 128
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name alone, without spaces, colon or
                              value, such as X-Api-Key
                            rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                        header:
                          description: |-
                            The request header of this name, in any letter case. The client chooses
                            its value, unless a gateway overwrites it.
                          maxLength: 128
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name alone, without spaces, colon or
                              value, such as X-Api-Key
                            rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                        ignoreCase:
                          description: Makes values that differ only in letter case
                            the same.
                          type: boolean
                        jwtClaim:
                          description: A claim of the bearer token. It is absent unless
                            the token verifies.
                          properties:
                            audience:
                              description: |-
                                A value that the token's aud claim, a string or a list, must hold, such as
                                https://api.example. Without it, a token that the issuer made for another
                                app counts too. Adding or changing it keeps what clients have used.
                              maxLength: 512
                              minLength: 1
                              type: string
                            issuer:
                              description: |-
                                The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                from its --jwt-issuer flag: a policy never makes it fetch a URL.
                              maxLength: 512
                              minLength: 1
                              type: string
                            name:
                              description: The claim's name, such as sub.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - issuer
                          - name
                          type: object
                        pathParam:
                          description: The segment that {name} matched in the route's
                            path.
                          maxLength: 128
                          minLength: 1
                          type: string
                        query:
                          description: The query parameter of this name. The client
                            chooses its value.
                          maxLength: 128
                          minLength: 1
                          type: string
                        requestPart:
                          description: 'Host, Path or Method: that part of the request,
                            in the normal form that routes match.'
                          enum:
                          - Host
                          - Path
                          - Method
                          type: string
                        reveal:
                          description: |-
                            In an identity, lets weir top, bans and usage show a header, cookie, query
                            or bodyField as it is. By default those may be secrets, and appear by hash.
                          type: boolean
                      type: object
                      x-kubernetes-validations:
                      - message: 'must be one attribute or one jwtClaim, which a client
                          cannot choose, and nothing else: write one such as {attribute:
                          billingDay}'
                        rule: has(self.attribute) != has(self.jwtClaim) && !(has(self.clientIP)
                          || has(self.header) || has(self.cookie) || has(self.query)
                          || has(self.pathParam) || has(self.bodyField) || has(self.requestPart)
                          || has(self.ignoreCase) || has(self.reveal))
                      - fieldPath: .ignoreCase
                        message: 'an address has no letter case: remove ignoreCase'
                        reason: FieldValueForbidden
                        rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                      - fieldPath: .ignoreCase
                        message: 'a requestPart is read in one letter case already:
                          remove ignoreCase'
                        reason: FieldValueForbidden
                        rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                    start:
                      description: |-
                        For FixedWindow, when a window begins. Clock (default): on the minute,
                        at midnight, on Monday, and so on. FirstRequest: with each identity's first request.
                      enum:
                      - Clock
                      - FirstRequest
                      type: string
                    timeZone:
                      description: |-
                        For FixedWindow and BloomFilter, the IANA zone whose days, weeks and
                        months are counted, such as Europe/Berlin. Default: UTC.
                      maxLength: 64
                      minLength: 1
                      type: string
                    whenNoIdentity:
                      description: Replaces the policy's whenNoIdentity for this limit.
                      enum:
                      - Share
                      - Skip
                      - Deny
                      type: string
                  required:
                  - algorithm
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .rate
                    message: write COUNT/PERIOD, such as 100/m
                    reason: FieldValueRequired
                    rule: has(self.rate) || self.algorithm == 'Concurrency'
                  - fieldPath: .overrides
                    message: 'each override needs a rate: write COUNT/PERIOD, such
                      as 100/m'
                    rule: '!has(self.overrides) || self.algorithm == ''Concurrency''
                      || self.overrides.all(o, has(o.rate))'
                  - fieldPath: .rate
                    message: 'Concurrency limits the requests in flight, not their
                      rate: write capacity, and put the rate in a second limit'
                    reason: FieldValueForbidden
                    rule: self.algorithm != 'Concurrency' || !has(self.rate)
                  - fieldPath: .capacity
                    message: write how many requests may be in flight, from 1 to 100000
                    reason: FieldValueRequired
                    rule: self.algorithm != 'Concurrency' || has(self.capacity)
                  - fieldPath: .capacity
                    message: Concurrency stores every slot, so its capacity is at
                      most 100000
                    rule: self.algorithm != 'Concurrency' || !has(self.capacity) ||
                      self.capacity <= 100000
                  - fieldPath: .overrides
                    message: an override of Concurrency has a capacity from 1 to 100000,
                      and no rate
                    rule: self.algorithm != 'Concurrency' || !has(self.overrides)
                      || self.overrides.all(o, !has(o.rate) && has(o.capacity) &&
                      o.capacity <= 100000)
                  - fieldPath: .counts
                    message: 'each request takes one slot of a Concurrency limit:
                      remove counts'
                    reason: FieldValueForbidden
                    rule: self.algorithm != 'Concurrency' || !has(self.counts) ||
                      self.counts == 'Requests'
                  - fieldPath: .maxHold
                    message: 'only Concurrency holds a slot: remove maxHold'
                    reason: FieldValueForbidden
                    rule: '!has(self.maxHold) || self.algorithm == ''Concurrency'''
                  - fieldPath: .countStatuses
                    message: 'Concurrency frees its slot whatever the status, and
                      a BloomFilter cannot give a charge back: remove countStatuses,
                      or use a window or a bucket'
                    reason: FieldValueForbidden
                    rule: '!has(self.countStatuses) || !(self.algorithm in [''Concurrency'',
                      ''BloomFilter''])'
                  - fieldPath: .reserve
                    message: 'is a cost: add counts: Cost, or remove reserve'
                    reason: FieldValueForbidden
                    rule: '!has(self.reserve) || (has(self.counts) && self.counts
                      == ''Cost'')'
                  - fieldPath: .costFrom
                    message: 'gives a cost: add counts: Cost, or remove costFrom'
                    reason: FieldValueForbidden
                    rule: '!has(self.costFrom) || (has(self.counts) && self.counts
                      == ''Cost'')'
                  - fieldPath: .distinct
                    message: 'counts: Distinct and distinct go together: write both,
                      as in distinct: {bodyField: username}, or neither'
                    rule: has(self.distinct) == (has(self.counts) && self.counts ==
                      'Distinct')
                  - fieldPath: .distinct
                    message: 'only FixedWindow with start Clock counts distinct values:
                      use that'
                    reason: FieldValueForbidden
                    rule: '!has(self.distinct) || (self.algorithm == ''FixedWindow''
                      && (!has(self.start) || self.start == ''Clock''))'
                  - fieldPath: .rate
                    message: 'counts: Distinct stores every value, so its COUNT is
                      at most 10000'
                    rule: '!has(self.distinct) || !has(self.rate) || !self.rate.matches(''^[1-9][0-9]{4,}/'')
                      || self.rate.startsWith(''10000/'')'
                  - fieldPath: .capacity
                    message: 'a window admits the COUNT of its rate: remove capacity,
                      or use TokenBucket for bursts'
                    reason: FieldValueForbidden
                    rule: '!has(self.capacity) || !(self.algorithm in [''FixedWindow'',
                      ''SlidingWindow'', ''SlidingLog''])'
                  - fieldPath: .overrides
                    message: 'a window admits the COUNT of its rate: remove capacity
                      from the overrides, or use TokenBucket for bursts'
                    rule: '!has(self.overrides) || self.algorithm in [''TokenBucket'',
                      ''LeakyBucket'', ''BloomFilter'', ''Concurrency''] || self.overrides.all(o,
                      !has(o.capacity))'
                  - fieldPath: .maxDelay
                    message: 'only TokenBucket waits for a token, and a LeakyBucket''s
                      delay follows from its capacity: remove maxDelay, or use TokenBucket'
                    reason: FieldValueForbidden
                    rule: '!has(self.maxDelay) || self.algorithm == ''TokenBucket'''
                  - fieldPath: .start
                    message: 'only FixedWindow has a choice of start: remove it, or
                      use FixedWindow'
                    reason: FieldValueForbidden
                    rule: '!has(self.start) || self.algorithm == ''FixedWindow'''
                  - fieldPath: .rate
                    message: a calendar month needs FixedWindow with start Clock,
                      or BloomFilter; here write a fixed length, such as 30d
                    rule: '!has(self.rate) || !self.rate.contains(''month'') || self.algorithm
                      == ''BloomFilter'' || (self.algorithm == ''FixedWindow'' &&
                      (!has(self.start) || self.start == ''Clock''))'
                  - fieldPath: .overrides
                    message: a calendar month needs FixedWindow with start Clock,
                      or BloomFilter; here write a fixed length, such as 30d
                    rule: '!has(self.overrides) || self.overrides.all(o, !has(o.rate)
                      || !o.rate.contains(''month'')) || self.algorithm == ''BloomFilter''
                      || (self.algorithm == ''FixedWindow'' && (!has(self.start) ||
                      self.start == ''Clock''))'
                  - fieldPath: .timeZone
                    message: 'only FixedWindow with start Clock, and BloomFilter,
                      follow a calendar: remove timeZone'
                    reason: FieldValueForbidden
                    rule: '!has(self.timeZone) || self.algorithm == ''BloomFilter''
                      || (self.algorithm == ''FixedWindow'' && (!has(self.start) ||
                      self.start == ''Clock''))'
                  - fieldPath: .timeZone
                    message: 'places the start of a day, week or month: write a period
                      such as 1000/d, or remove timeZone'
                    reason: FieldValueForbidden
                    rule: '!has(self.timeZone) || !has(self.rate) || self.rate.matches(''[/0-9](d|w|days?|weeks?|months?)$'')'
                  - fieldPath: .rate
                    message: SlidingLog stores every request, so its COUNT is at most
                      10000; for more, use SlidingWindow
                    rule: self.algorithm != 'SlidingLog' || !has(self.rate) || !self.rate.matches('^[1-9][0-9]{4,}/')
                      || self.rate.startsWith('10000/')
                  - fieldPath: .overrides
                    message: SlidingLog stores every request, so its COUNT is at most
                      10000; for more, use SlidingWindow
                    rule: self.algorithm != 'SlidingLog' || !has(self.overrides) ||
                      self.overrides.all(o, !has(o.rate) || !o.rate.matches('^[1-9][0-9]{4,}/')
                      || o.rate.startsWith('10000/'))
                  - fieldPath: .falsePositiveRate
                    message: 'only BloomFilter has false positives: remove falsePositiveRate'
                    reason: FieldValueForbidden
                    rule: '!has(self.falsePositiveRate) || self.algorithm == ''BloomFilter'''
                  - fieldPath: .capacity
                    message: 'sizes the BloomFilter: write how many identities you
                      expect in one window, such as 100000'
                    reason: FieldValueRequired
                    rule: self.algorithm != 'BloomFilter' || has(self.capacity)
                  - fieldPath: .rate
                    message: 'a BloomFilter admits each identity once: write a COUNT
                      of 1, such as 1/d, or use FixedWindow'
                    rule: self.algorithm != 'BloomFilter' || !has(self.rate) || self.rate.startsWith('1/')
                  - fieldPath: .overrides
                    message: 'a BloomFilter has one rate for everyone: use exempt
                      routes, or FixedWindow'
                    reason: FieldValueForbidden
                    rule: self.algorithm != 'BloomFilter' || !has(self.overrides)
                  - fieldPath: .penalty
                    message: 'a BloomFilter may wrongly deny a newcomer, so it never
                      bans: remove penalty, or use FixedWindow'
                    reason: FieldValueForbidden
                    rule: self.algorithm != 'BloomFilter' || !has(self.penalty)
                  - fieldPath: .counts
                    message: 'a BloomFilter cannot add up costs: remove counts, or
                      use FixedWindow'
                    reason: FieldValueForbidden
                    rule: self.algorithm != 'BloomFilter' || !has(self.counts) ||
                      self.counts != 'Cost'
                  - fieldPath: .countFrom
                    message: 'a BloomFilter admits each identity once: remove countFrom,
                      or use FixedWindow'
                    reason: FieldValueForbidden
                    rule: self.algorithm != 'BloomFilter' || !has(self.countFrom)
                  - fieldPath: .resetDayFrom
                    message: 'places the start of a month: use FixedWindow with a
                      rate such as 50000/month, or remove resetDayFrom'
                    reason: FieldValueForbidden
                    rule: '!has(self.resetDayFrom) || (self.algorithm == ''FixedWindow''
                      && ((has(self.rate) && self.rate.contains(''month'')) || (has(self.overrides)
                      && self.overrides.exists(o, has(o.rate) && o.rate.contains(''month'')))))'
                  - fieldPath: .resetDayFrom
                    message: 'distinct values are counted by the calendar''s months:
                      remove resetDayFrom'
                    reason: FieldValueForbidden
                    rule: '!has(self.resetDayFrom) || !has(self.distinct)'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              mode:
                description: |-
                  Enforce (default) denies what is over a limit. Shadow counts and reports
                  it, and changes no answer.
                enum:
                - Enforce
                - Shadow
                type: string
              replaces:
                description: |-
                  Policies that do not apply to the requests that this one matches: NAME for
                  one of this namespace, and cluster/NAME for a cluster policy, which must be
                  replaceable. In Shadow mode a policy replaces nothing.
                items:
                  description: PolicyName is the name of a RateLimitPolicy, or cluster/NAME
                    for a ClusterRateLimitPolicy.
                  maxLength: 261
                  type: string
                  x-kubernetes-validations:
                  - message: must be the name of a policy in this namespace, or cluster/NAME
                      for a cluster policy, such as cluster/default
                    rule: self.matches('^(cluster/)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              response:
                description: How a denial looks to the client.
                properties:
                  body:
                    description: |-
                      The body of a denial, sent as it is written.
                      Default: an application/problem+json document that names the limit.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  contentType:
                    description: 'The Content-Type of body. Default: text/plain.'
                    maxLength: 128
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be a media type on one line, such as application/json
                        or text/html; charset=utf-8
                      rule: self.matches(r'^[\w.+-]+/[\w.+-]+( *;[ -~]*)?$')
                  headers:
                    additionalProperties:
                      description: HeaderValue is the value of a response header.
                      maxLength: 2048
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be printable ASCII on one line, not empty,
                          and with no space at either end: percent-encode anything
                          else'
                        rule: self.matches('^[!-~]([ -~]*[!-~])?$')
                    description: |-
                      Headers to add to a denial, such as Cache-Control: no-store. Their names
                      and values may total 2,048 characters.

                      Access-Control-Allow-Origin is not sent as it is written. It lists the
                      origins, separated by commas, whose pages may read the refusal of a request
                      with cookies. Without cookies, any page may.
                    maxProperties: 16
                    minProperties: 1
                    type: object
                    x-kubernetes-validations:
                    - message: 'a header''s name is up to 64 letters, digits and hyphens:
                        write one such as X-Upgrade-URL'
                      rule: self.all(k, k.matches('^[A-Za-z0-9][A-Za-z0-9-]{0,63}$'))
                    - message: 'two names differ only by case, and so are one header:
                        keep one, and join the values with a comma'
                      rule: self.all(k, self.exists_one(j, j.lowerAscii() == k.lowerAscii()))
                    - message: 'Content-Type describes the body: write response.contentType'
                      rule: self.all(k, k.lowerAscii() != 'content-type')
                    - message: 'Retry-After, X-RateLimit-* and X-Weir-* are Weir''s
                        own: choose another name'
                      rule: self.all(k, !k.matches('(?i)^(retry-after|x-ratelimit-.*|x-weir-.*)$'))
                    - message: 'Connection, Content-Encoding, Content-Length, Date,
                        Host, Keep-Alive, Proxy-Connection, TE, Trailer, Transfer-Encoding,
                        Upgrade, Grpc-*, X-Accel-* and X-Envoy-* belong to HTTP or
                        to the gateway: remove the header'
                      rule: self.all(k, !k.matches('(?i)^(connection|content-encoding|content-length|date|host|keep-alive|proxy-connection|te|trailer|transfer-encoding|upgrade|grpc-.*|x-accel-.*|x-envoy-.*)$'))
                    - message: 'only the app may answer a preflight: remove Access-Control-Allow-Methods,
                        -Allow-Headers, -Allow-Private-Network and -Max-Age'
                      rule: self.all(k, !k.matches('(?i)^access-control-(allow-(methods|headers|private-network)|max-age)$'))
                  hideHeaders:
                    description: Drops the X-RateLimit-* headers. Retry-After is still
                      sent.
                    type: boolean
                  statusCode:
                    description: 'The HTTP status of a denial. Default: 429.'
                    format: int32
                    maximum: 599
                    minimum: 400
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .contentType
                  message: 'describes body: add a body, or remove contentType'
                  reason: FieldValueForbidden
                  rule: '!has(self.contentType) || has(self.body)'
              routes:
                description: |-
                  The policy applies to a request if any of these routes matches it. The
                  first that does gives the cost and the path parameters.
                  Omitted: every request of the namespace.
                items:
                  description: |-
                    Route selects requests. All the fields given must match. Paths are compared
                    in a normal form: without the query, percent-decoded, with slashes merged and
                    dot segments resolved, whatever their letter case or trailing slash.
                  minProperties: 1
                  properties:
                    cost:
                      description: 'What one request on this route charges to limits
                        that count Requests. Default: 1.'
                      format: int64
                      maximum: 999999999999999
                      minimum: 1
                      type: integer
                    hosts:
                      description: Any of these hosts. "*.example.com" matches every
                        host below example.com.
                      items:
                        description: Host is a host name without a port. It may begin
                          with "*.".
                        maxLength: 253
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must be a host name without scheme, port or path,
                            such as api.example.com or *.example.com
                          rule: self.matches(r'^(\*\.)?[\w-]+(\.[\w-]+)*$')
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    methods:
                      description: Any of these HTTP methods. GET covers HEAD.
                      items:
                        description: Method is an HTTP method in capitals.
                        maxLength: 24
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: must be one HTTP method in capitals, such as POST;
                            for any method, remove methods
                          rule: self.matches(r'^[A-Z][A-Z_-]*$')
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    path:
                      description: |-
                        The whole path. A {name} segment matches any one segment, which a
                        pathParam source can read: /users/{id}/posts.
                      maxLength: 512
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must begin with / and hold no query, fragment or
                          space, such as /users/{id}; to match a query, use when
                        rule: self.matches(r'^/[^?#\s]*$')
                      - message: a wildcard is a whole segment in braces, such as
                          /users/{id}; for all that is below a path, use pathPrefix
                        rule: self.matches(r'^[^/]*(/(\{\w+\}|[^/{}*:][^/{}*]*)?)*$')
                    pathPrefix:
                      description: |-
                        The first segments of the path: /foo matches /foo and /foo/bar, not /foobar.
                        It may have {name} segments, as path may.
                      maxLength: 512
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must begin with / and hold no query, fragment or
                          space, such as /api; to match a query, use when
                        rule: self.matches(r'^/[^?#\s]*$')
                      - message: needs no *, since /api matches all that is below
                          it; a wildcard is a whole segment in braces, such as /tenants/{id}
                        rule: self.matches(r'^[^/]*(/(\{\w+\}|[^/{}*:][^/{}*]*)?)*$')
                    pathRegex:
                      description: An RE2 expression that must match the whole path.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    routeName:
                      description: The name that the caller gives its own route, such
                        as post_create.
                      maxLength: 256
                      minLength: 1
                      type: string
                    when:
                      description: Conditions that must all hold.
                      items:
                        description: |-
                          Condition tests one source of the request, by at most one of in, notIn,
                          regex, cidrs and absent. With none of them, it holds if the source is present.
                        properties:
                          absent:
                            description: Holds if the request lacks the source, or
                              its value is empty.
                            type: boolean
                            x-kubernetes-validations:
                            - message: 'can only be true: a condition with only a
                                source already means present'
                              rule: self
                          attribute:
                            description: |-
                              The attribute of this name: a value that the calling app or gateway
                              vouches for, such as a user's ID.
                            maxLength: 128
                            minLength: 1
                            type: string
                          bodyField:
                            description: |-
                              The field of this name in a JSON body, or in a URL-encoded or multipart
                              form. Dots lead into JSON objects, as in user.name. The client chooses its
                              value. The proxy and the middleware read it, and an app sends it in bodyFields.
                            maxLength: 128
                            minLength: 1
                            type: string
                          cidrs:
                            description: Holds if the value is an IP address in one
                              of these ranges, such as 10.0.0.0/8.
                            items:
                              description: CIDR is a range of IPv4 or IPv6 addresses.
                              maxLength: 43
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must be an address range such as 10.0.0.0/8
                                  or 2001:db8::/32; one address is 203.0.113.5/32
                                rule: isCIDR(self)
                            maxItems: 256
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          clientIP:
                            description: The client's address. Write {} for the default
                              prefixes.
                            properties:
                              ipv4Prefix:
                                description: 'How many leading bits of an IPv4 address
                                  count. Default: 32.'
                                format: int32
                                maximum: 32
                                minimum: 1
                                type: integer
                              ipv6Prefix:
                                description: |-
                                  How many leading bits of an IPv6 address count. Default: 64 in an
                                  identity, since one subscriber holds a whole /64, and 128 in a condition.
                                format: int32
                                maximum: 128
                                minimum: 1
                                type: integer
                            type: object
                          cookie:
                            description: The cookie of this name. The client chooses
                              its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          header:
                            description: |-
                              The request header of this name, in any letter case. The client chooses
                              its value, unless a gateway overwrites it.
                            maxLength: 128
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be a name alone, without spaces, colon
                                or value, such as X-Api-Key
                              rule: self.matches(r'^[\w!#-\x27*+.^\x60|~-]+$')
                          ignoreCase:
                            description: Makes values that differ only in letter case
                              the same.
                            type: boolean
                          in:
                            description: Holds if the value is one of these.
                            items:
                              description: Value is one value of a source.
                              maxLength: 512
                              minLength: 1
                              type: string
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          jwtClaim:
                            description: A claim of the bearer token. It is absent
                              unless the token verifies.
                            properties:
                              audience:
                                description: |-
                                  A value that the token's aud claim, a string or a list, must hold, such as
                                  https://api.example. Without it, a token that the issuer made for another
                                  app counts too. Adding or changing it keeps what clients have used.
                                maxLength: 512
                                minLength: 1
                                type: string
                              issuer:
                                description: |-
                                  The token's iss claim, exactly. The enforcer must have this issuer's keys,
                                  from its --jwt-issuer flag: a policy never makes it fetch a URL.
                                maxLength: 512
                                minLength: 1
                                type: string
                              name:
                                description: The claim's name, such as sub.
                                maxLength: 256
                                minLength: 1
                                type: string
                            required:
                            - issuer
                            - name
                            type: object
                          notIn:
                            description: |-
                              Holds if the value is none of these. An absent source satisfies it in
                              routes, but not in exempt or overrides.
                            items:
                              description: Value is one value of a source.
                              maxLength: 512
                              minLength: 1
                              type: string
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                          pathParam:
                            description: The segment that {name} matched in the route's
                              path.
                            maxLength: 128
                            minLength: 1
                            type: string
                          query:
                            description: The query parameter of this name. The client
                              chooses its value.
                            maxLength: 128
                            minLength: 1
                            type: string
                          regex:
                            description: Holds if this RE2 expression matches the
                              whole value.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          requestPart:
                            description: 'Host, Path or Method: that part of the request,
                              in the normal form that routes match.'
                            enum:
                            - Host
                            - Path
                            - Method
                            type: string
                          reveal:
                            description: |-
                              In an identity, lets weir top, bans and usage show a header, cookie, query
                              or bodyField as it is. By default those may be secrets, and appear by hash.
                            type: boolean
                        type: object
                        x-kubernetes-validations:
                        - message: 'set exactly one of clientIP, header, cookie, query,
                            pathParam, attribute, jwtClaim, bodyField and requestPart;
                            clientIP is written clientIP: {}'
                          rule: '[has(self.clientIP), has(self.header), has(self.cookie),
                            has(self.query), has(self.pathParam), has(self.attribute),
                            has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x,
                            x)'
                        - message: set only one of in, notIn, regex, cidrs and absent;
                            to test a source twice, write two conditions
                          rule: '[has(self.__in__), has(self.notIn), has(self.regex),
                            has(self.cidrs), has(self.absent)].filter(x, x).size()
                            <= 1'
                        - fieldPath: .reveal
                          message: 'only an identity is ever shown: remove reveal'
                          reason: FieldValueForbidden
                          rule: '!has(self.reveal)'
                        - fieldPath: .ignoreCase
                          message: 'an address has no letter case: remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.clientIP) || !has(self.ignoreCase)'
                        - fieldPath: .ignoreCase
                          message: 'a requestPart is read in one letter case already:
                            remove ignoreCase'
                          reason: FieldValueForbidden
                          rule: '!has(self.requestPart) || !has(self.ignoreCase)'
                      maxItems: 8
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  type: object
                  x-kubernetes-validations:
                  - message: set only one of path, pathPrefix and pathRegex; for either
                      of two paths, write two routes
                    rule: '[has(self.path), has(self.pathPrefix), has(self.pathRegex)].filter(x,
                      x).size() <= 1'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              targetRefs:
                description: |-
                  The policy applies only to the requests that a gateway sends to one of
                  these HTTPRoutes, GRPCRoutes or Gateways, which share its counters. routes
                  and exempt narrow that further. A cluster policy cannot have targets.
                items:
                  description: TargetRef names a Gateway API object in the policy's
                    own namespace, or a section of one.
                  properties:
                    group:
                      description: Always gateway.networking.k8s.io.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: 'only Gateway API''s objects can be targets: write
                          gateway.networking.k8s.io'
                        rule: self == 'gateway.networking.k8s.io'
                    kind:
                      description: HTTPRoute, GRPCRoute or Gateway.
                      enum:
                      - HTTPRoute
                      - GRPCRoute
                      - Gateway
                      type: string
                    name:
                      description: The object's name. It must be in the policy's own
                        namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be the name alone, such as shop: a policy can
                          target only objects of its own namespace'
                        rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    sectionName:
                      description: |-
                        The name of one of the route's rules, or of one of the Gateway's
                        listeners. Omitted: all of them.
                      maxLength: 253
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be the name of a rule or a listener, such as
                          checkout
                        rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  required:
                  - group
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'one target repeats or covers another: name an object once,
                    or give each mention of it a different sectionName'
                  rule: self.all(a, self.exists_one(b, a.kind == b.kind && a.name
                    == b.name && (!has(a.sectionName) || !has(b.sectionName) || a.sectionName
                    == b.sectionName)))
              whenNoIdentity:
                description: |-
                  What happens to a request that has none of the identities. Share
                  (default): all such requests share one counter. Skip: they are not
                  limited. Deny: they get a 403.
                enum:
                - Share
                - Skip
                - Deny
                type: string
            required:
            - limits
            type: object
            x-kubernetes-validations:
            - fieldPath: .whenNoIdentity
              message: 'needs an identity: add one, or remove whenNoIdentity'
              reason: FieldValueForbidden
              rule: '!has(self.whenNoIdentity) || has(self.identity) || self.limits.exists(l,
                has(l.identity))'
            - fieldPath: .limits
              message: 'a limit with whenNoIdentity needs an identity: add one to
                the limit or the policy, or remove whenNoIdentity'
              rule: has(self.identity) || self.limits.all(l, !has(l.whenNoIdentity)
                || has(l.identity))
            - fieldPath: .limits
              message: 'a limit with a penalty needs someone to ban: add an identity
                other than shared to the limit or the policy'
              rule: 'self.limits.all(l, !has(l.penalty) || (has(l.identity) ? l.identity.exists(i,
                !has(i.shared)) : has(self.identity) && self.identity.exists(i, !has(i.shared))))'
            - fieldPath: .limits
              message: 'a BloomFilter admits each identity once: add an identity other
                than shared to the limit or the policy'
              rule: 'self.limits.all(l, l.algorithm != ''BloomFilter'' || (has(l.identity)
                ? l.identity.exists(i, !has(i.shared)) : has(self.identity) && self.identity.exists(i,
                !has(i.shared))))'
            - fieldPath: .limits
              message: 'a limit with perRoute needs routes: add spec.routes, or remove
                perRoute'
              rule: has(self.routes) || self.limits.all(l, !has(l.perRoute) || !l.perRoute)
          status:
            default:
              observedGeneration: -1
            description: Whether the enforcers apply this version of the policy.
            properties:
              ancestors:
                description: How a policy with targetRefs stands on each Gateway that
                  its targets lead to.
                items:
                  description: AncestorStatus is how a policy stands on one Gateway,
                    in the form that all of Gateway API's policies share.
                  properties:
                    ancestorRef:
                      description: The Gateway, or the target itself if it leads to
                        none.
                      properties:
                        group:
                          description: The object's API group.
                          maxLength: 253
                          type: string
                        kind:
                          description: The object's kind.
                          maxLength: 63
                          type: string
                        name:
                          description: The object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: The object's namespace.
                          maxLength: 63
                          type: string
                        port:
                          description: A port of the Gateway.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        sectionName:
                          description: A listener or a rule of the object.
                          maxLength: 253
                          type: string
                      required:
                      - name
                      type: object
                    conditions:
                      description: Accepted is True when the policy is valid and its
                        target is there.
                      items:
                        description: Condition contains details for one aspect of
                          the current state of this API Resource.
                        properties:
                          lastTransitionTime:
                            description: |-
                              lastTransitionTime is the last time the condition transitioned from one status to another.
                              This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                            format: date-time
                            type: string
                          message:
                            default: ""
                            description: |-
                              message is a human readable message indicating details about the transition.
                              This may be an empty string.
                            maxLength: 32768
                            type: string
                          observedGeneration:
                            description: |-
                              observedGeneration represents the .metadata.generation that the condition was set based upon.
                              For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                              with respect to the current state of the instance.
                            format: int64
                            minimum: 0
                            type: integer
                          reason:
                            description: |-
                              reason contains a programmatic identifier indicating the reason for the condition's last transition.
                              Producers of specific condition types may define expected values and meanings for this field,
                              and whether the values are considered a guaranteed API.
                              The value should be a CamelCase string.
                              This field may not be empty.
                            maxLength: 1024
                            minLength: 1
                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                            type: string
                          status:
                            description: status of the condition, one of True, False,
                              Unknown.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: type of condition in CamelCase or in foo.example.com/CamelCase.
                            maxLength: 316
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            type: string
                        required:
                        - lastTransitionTime
                        - reason
                        - status
                        - type
                        type: object
                      maxItems: 8
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    controllerName:
                      description: The controller that wrote this entry. Weir's is
                        weir.dev/controller.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - ancestorRef
                  - conditions
                  - controllerName
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              clusterPolicies:
                description: |-
                  For a RateLimitPolicy, the cluster policies that are in force in its
                  namespace, by name, other than those that it replaces. At most 64 are listed.
                items:
                  description: ClusterPolicyStatus says how a cluster policy stands
                    to a policy of a namespace that it selects.
                  properties:
                    name:
                      description: The cluster policy, as cluster/NAME.
                      maxLength: 261
                      type: string
                    replaceable:
                      description: True for a default, which replaces may name.
                      type: boolean
                    shadow:
                      description: True if it is in Shadow mode, and so denies nothing.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: |-
                  Ready is True when every live enforcer that serves the policy applies
                  this generation. Stalled is True when the policy was refused.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation that the conditions describe, or -1 until
                  the controller has seen the policy.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
