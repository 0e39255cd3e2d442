# SLACK_TOKEN=… millrace run slack.yaml
# The token is that of your own internal app, with the scopes users:read, channels:read and channels:history.
connections:
  slack:
    type: rest
    url: https://slack.com/api
    auth: { type: bearer, token: '${SLACK_TOKEN}' }
    paging: { type: cursor, path: response_metadata.next_cursor, size: 200 }
    requestsPerSecond: 0.8 # 50 a minute for history. Where Slack allows fewer, it says how long to wait
    resources:
      - { name: users, path: users.list, records: members, key: [id], flatten: true }
      - { name: channels, path: users.conversations, records: channels, key: [id] } # the public ones that the app has joined
      - name: messages # without the replies in threads
        path: conversations.history
        params: { channel: '{channels.id}' }
        records: messages
        key: [channels_id, ts]
        since: { field: ts, param: oldest }
  warehouse: { type: duckdb, path: slack.duckdb }

mappings:
  - name: directory
    source: { connection: slack, table: '*', exclude: [messages] }
    target: { connection: warehouse }
    load: mirror
  # "ts" is when a message was sent, so only the edits and reactions of the last week are seen.
  - name: messages
    source: { connection: slack, table: messages }
    target: { connection: warehouse }
    load: incremental_upsert
    incremental: { column: ts, lookback: 7d }
