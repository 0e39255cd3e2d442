# STRIPE_KEY=… millrace run stripe.yaml
connections:
  stripe:
    type: rest
    url: https://api.stripe.com/v1
    auth: { type: bearer, token: '${STRIPE_KEY}' }
    records: data
    key: [id]
    paging: { type: cursor, field: id, param: starting_after, hasMore: has_more, size: 100 }
    requestsPerSecond: 20
    resources:
      - name: customers
      - name: subscriptions
        params: { status: all }
      - name: subscription_items
        params: { subscription: '{subscriptions.id}' }
      - name: events
        since: { field: created, param: 'created[gte]' }
  warehouse: { type: duckdb, path: stripe.duckdb }

mappings:
  # Stripe's objects do not tell when they last changed, so they are read whole.
  - name: objects
    source: { connection: stripe, table: '*', exclude: [events] }
    target: { connection: warehouse }
    load: mirror
  # Stripe keeps events for 30 days, so run this more often. Only their pending_webhooks changes, and is not updated.
  - name: events
    source: { connection: stripe, table: events }
    target: { connection: warehouse }
    load: incremental_insert
    incremental: { column: created }
