import { createContext, use, useEffect } from 'react';

/** Whether the open page has changes that signing out would lose. */
export const UnsavedContext = createContext<{ hasUnsaved: boolean; setUnsaved: (hasUnsaved: boolean) => void }>({
  hasUnsaved: false,
  setUnsaved: () => undefined,
});

export function useReportUnsaved(hasUnsaved: boolean): void {
  const { setUnsaved } = use(UnsavedContext);
  useEffect(() => {
    setUnsaved(hasUnsaved);
    return () => setUnsaved(false);
  }, [hasUnsaved, setUnsaved]);
}
