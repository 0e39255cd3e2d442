version: 1

connections:
  inbox: { type: file, path: ./incoming }
  # It stands in for the application's database. Any other type would do.
  shop: { type: duckdb, path: ./shop.duckdb }
  warehouse: { type: duckdb, path: ./warehouse.duckdb }

mappings:
  - name: fill_shop
    source: { connection: inbox, table: order_line }
    target: { connection: shop }

  # A customer gets a new version, with its own customer_key, whenever the file shows a change.
  - name: dim_customer
    source: { connection: inbox, table: customer }
    target: { connection: warehouse, table: dim_customer }
    load: scd2
    key: [customer_id]
    scd: { surrogateKey: customer_key, effectiveColumn: changed_on }

  # A table, a file and the dimension: each order counts for the version that its customer had on that day.
  - name: fact_sales
    source:
      from:
        - { alias: l, connection: shop, table: order_line, filter: quantity > 0 }
        - { alias: p, connection: inbox, table: product, condition: p.product_id = l.product_id }
        - alias: c
          connection: warehouse
          table: dim_customer
          condition: >-
            c.customer_id = l.customer_id and l.ordered_on >= c.si_valid_from
            and (c.si_valid_to is null or l.ordered_on < c.si_valid_to)
    computed:
      - { name: gross, expression: l.quantity * p.price }
      - { name: net, expression: gross - l.discount }
    columns:
      - { name: month, expression: "cast(date_trunc('month', l.ordered_on) as date)" }
      - { name: customer_key }
      - { name: category }
      - { name: units, expression: sum(l.quantity), aggregate: true, type: bigint }
      - { name: revenue, expression: sum(net), aggregate: true, type: 'decimal(12,2)' }
    target: { connection: warehouse, table: fact_sales }
    load: mirror

workflows:
  # The dimension and the fact change in one transaction.
  - name: star
    atomic: true
    mappings:
      - { name: fill_shop }
      - { name: dim_customer }
      - { name: fact_sales, needs: [fill_shop, dim_customer] }
