import { useSearchParams } from 'react-router';

/** A piece of state that is kept in the address, so that a link leads back to it. */
export function useParam(name: string): [string | undefined, (value: string | null | undefined) => void] {
  const [params, setParams] = useSearchParams();
  const set = (value: string | null | undefined): void => {
    const changed = new URLSearchParams(location.search);
    if (value) changed.set(name, value);
    else changed.delete(name);
    setParams(changed, { replace: true, preventScrollReset: true });
  };
  return [params.get(name) || undefined, set];
}

/** Keeps a choice in the URL, and treats a value that is not among `choices` as unset. */
export function useChoice<T extends string>(
  name: string,
  choices: readonly T[],
): [T | undefined, (value: string | null) => void] {
  const [value, set] = useParam(name);
  return [choices.find((choice) => choice === value), set];
}
