// The package's entry `millrace/connector/values`: the text forms of values, and the CSV in which rows are staged. It
// loads in a few milliseconds, and so also suits a process that a connector starts for its driver.
export { fitValue, withoutExponent } from '#model/values';
export { type Fields, formatRow, parseRows } from '#staging/csv';
