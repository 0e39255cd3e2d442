# GITHUB_TOKEN=… GITHUB_REPOSITORY=owner/name millrace run github.yaml
connections:
  github:
    type: rest
    url: https://api.github.com/repos/${GITHUB_REPOSITORY}
    auth: { type: bearer, token: '${GITHUB_TOKEN}' }
    headers: { Accept: application/vnd.github+json, X-GitHub-Api-Version: '2022-11-28' }
    paging: { type: link, size: 100 }
    key: [id]
    requestsPerSecond: 10
    resources:
      - name: issues # pull requests are among them
        params: { state: all }
        paging: { type: link, size: 100, recheck: false } # these links hold a cursor, so no issue can slip between pages
        since: { field: updated_at, param: since }
      - name: comments
        path: issues/comments
        since: { field: updated_at, param: since }
      - name: pulls
        params: { state: open }
      - name: reviews
        path: pulls/{pulls.number}/reviews
  warehouse: { type: duckdb, path: github.duckdb }

mappings:
  - name: discussion
    source: { connection: github, table: '*', include: [issues, comments] }
    target: { connection: warehouse }
    load: incremental_upsert
    incremental: { column: updated_at }
  - name: open_pulls
    source: { connection: github, table: '*', include: [pulls, reviews] }
    target: { connection: warehouse }
    load: mirror
    options: { failOnEmptySource: false } # there may really be none
