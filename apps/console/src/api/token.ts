import { useSyncExternalStore } from 'react';

const KEY = 'millrace-token';
const listeners = new Set<() => void>();

export function storedToken(): string | null {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/** Stores the token. Unless it is `lasting`, it is forgotten when the tab closes. */
export function storeToken(token: string | null, lasting = false): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
  if (token !== null) (lasting ? localStorage : sessionStorage).setItem(KEY, token);
  for (const listener of listeners) listener();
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
