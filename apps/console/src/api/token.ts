import { useSyncExternalStore } from 'react';

const KEY = 'millrace-token';
const listeners = new Set<() => void>();
let refusal: string | undefined;

export function storedToken(): string | null {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/** Stores the token. Unless it is `lasting`, it is forgotten when the tab closes. */
export function storeToken(token: string | null, lasting = false): void {
  if (token !== null) refusal = undefined;
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
  if (token !== null) (lasting ? localStorage : sessionStorage).setItem(KEY, token);
  for (const listener of listeners) listener();
}

/** Forgets a token that the server has refused, and keeps the reason for the sign-in page. */
export function dropToken(reason: string): void {
  refusal = reason;
  storeToken(null);
}

export function whyTokenWasDropped(): string | undefined {
  return refusal;
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  addEventListener('storage', listener);
  return () => {
    listeners.delete(listener);
    removeEventListener('storage', listener);
  };
}

export function useToken(): string | null {
  return useSyncExternalStore(subscribe, storedToken);
}
