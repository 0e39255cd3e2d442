/**
 * Finds the fields that are null in some records and missing from others, since the two may mean
 * different things.
 */
export class JsonNulls {
  private records = 0;
  private readonly present = new Map<string, number>();
  private readonly withNull = new Set<string>();

  note(record: Map<string, string>): void {
    this.records++;
    for (const [name, json] of record) {
      this.present.set(name, (this.present.get(name) ?? 0) + 1);
      if (json === 'null') this.withNull.add(name);
    }
  }

  warnings(names: string[]): string[] {
    const both = names.filter((name) => this.withNull.has(name) && this.present.get(name) !== this.records);
    if (both.length === 0) return [];
    const columns = both.map((name) => `"${name}"`).join(', ');
    return [`null and a missing field both became NULL in ${columns}; set "keepJsonNull" to true or false`];
  }
}
