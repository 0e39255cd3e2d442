import { type Column, findByName, changeFeedOf, keepsPosition, onlyRemoves, rulesOf } from '#model';
import type { PlanFacts } from './plan-facts.js';
import type { TargetLayout } from './target-layout.js';

export function planWarnings(facts: PlanFacts, layout: TargetLayout): string[] {
  const always = [...(facts.mapping.notice ? [facts.mapping.notice] : []), ...facts.read.warnings, ...layout.warnings];
  return facts.target.columns ? [...always, ...drift(facts, layout), ...likelyMistakes(facts)] : always;
}

function drift({ projection, state }: PlanFacts, { added, widened, leftOut }: TargetLayout): string[] {
  const vanished = (state.columns ?? []).filter(({ name }) => !findByName(name, projection.columns));
  const typed = ({ name, native }: Column): string => `"${name}" (${native.name})`;
  return [
    ...added.map((column) => `column ${typed(column)} is new in the target`),
    ...widened.map((column) => `column ${typed(column)} is widened in the target`),
    ...vanished.map(({ name }) => `column "${name}" is no longer read; it stays in the target`),
    ...(leftOut.length > 0 ? [`not loaded, since the target lacks them: ${leftOut.join(', ')}`] : []),
  ];
}

/** Warns of situations that may be mistakes. Each is right in some pipelines, so none stops the run. */
function likelyMistakes({ mapping, options, read, state, target, recognizedBy }: PlanFacts): string[] {
  const rules = rulesOf(mapping);
  const emptied = options.truncateTarget === true || (mapping.options?.beforeLoad ?? 'keep') !== 'keep';
  if (read.incomplete && rules.ifAbsent !== 'keep') {
    return ['some rows could not be read, so no row of the target counts as absent in this run'];
  }
  if (!keepsPosition(mapping) || emptied || options.range || onlyRemoves(rules)) return [];
  if (!state.position && !target.isEmpty && rules.ifExists === 'insert' && !recognizedBy) {
    return ['there is no watermark, so every row is inserted, beside those that the target already holds'];
  }
  // A sampled table needs no warning: either a load emptied it, or the check for lost rows has already dealt with it.
  const isUnexplained = !target.isSampled && mapping.options?.detectLostRows !== false;
  // A feed has a position even if its table never had a row, which would have left a sample.
  const neverHadRows = changeFeedOf(mapping) && state.generation !== undefined && mapping.postSql === undefined;
  if (state.position?.watermark && state.columns && target.isEmpty && isUnexplained && !neverHadRows) {
    return [
      `the target is empty, but only rows after ${state.position.watermark} are read; "millrace state reset" loads all again`,
    ];
  }
  return [];
}
