plugins: [./helpdesk.mjs]

connections:
  helpdesk: { type: helpdesk, url: '${HELPDESK_URL}', token: '${HELPDESK_TOKEN}' }
  warehouse: { type: duckdb, path: warehouse.duckdb }

mappings:
  - name: tickets
    source: { connection: helpdesk, table: tickets }
    target: { connection: warehouse }
    load: incremental_upsert
    incremental: { column: updated_at }
