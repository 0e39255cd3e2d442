/** Only what the conformance tests use, and MySQL lacks or means otherwise. */
const RESPELLINGS: [RegExp, string][] = [
  [/\bAS (text|varchar)\)/g, 'AS char)'],
  [/\bAS bigint\)/g, 'AS signed)'],
  [/\bALTER (?!TABLE)(\w+) TYPE\b/g, 'MODIFY $1'],
  [/\btext\b/g, 'longtext'],
  [/\buuid\b/g, 'char(36)'],
  [/\breal\b/g, 'float'],
  [/\btimestamp\b(?!\()/g, 'datetime(6)'],
  [/\btimestamptz\b/g, 'timestamp(6) NULL'],
  [/ NULLS FIRST\b/g, ''],
  [/ ~ /g, ' REGEXP '],
  [/\blength\(/g, 'char_length('],
  [/\bstring_agg\((\w+), (\S+) (ORDER BY \w+)\)/g, 'group_concat($1 $3 SEPARATOR $2)'],
  [
    /\bgenerate_series\((\d+), (\d+)\) AS (\w+) \((\w+)\)/g,
    '(WITH RECURSIVE s ($4) AS (SELECT $1 UNION ALL SELECT $4 + 1 FROM s WHERE $4 < $2) SELECT * FROM s) AS $3',
  ],
  // It describes the whole server.
  [/\binformation_schema\.(\w+)/g, '(SELECT * FROM $& WHERE table_schema = DATABASE()) AS $1'],
];

/** SQL that PostgreSQL and DuckDB share, in MySQL's words. Strings stay, but for an instant's `+00`. */
export function asMysql(sql: string): string {
  const strings: string[] = [];
  const code = sql.replace(/'[^']*'/g, (text) => `'${strings.push(text.replace(/(:\d\d(\.\d+)?)\+00'$/, "$1'")) - 1}'`);
  return RESPELLINGS.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), code).replace(
    /'(\d+)'/g,
    (_, index: string) => String(strings[Number(index)]),
  );
}
