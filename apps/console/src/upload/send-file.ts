import { ApiError } from '../api/client';
import { storedToken } from '../api/token';
import type { Problem } from '../api/types';

/** The server's limit, which is checked here too so that nothing is sent in vain. */
export const UPLOAD_LIMIT_BYTES = 1_000_000_000;

interface Sending {
  connection: string;
  file: File;
  replace: boolean;
  signal: AbortSignal;
  onProgress: (sentBytes: number) => void;
}

/** Sends a file as it is on disk. `fetch` cannot tell how much it has sent. */
export function sendFile({ connection, file, replace, signal, onProgress }: Sending): Promise<void> {
  if (file.size > UPLOAD_LIMIT_BYTES) {
    const detail = 'an upload may have 1 GB; compress the file, or put it in the folder yourself';
    return Promise.reject(new ApiError(413, { detail }));
  }
  const [folder, name] = [connection, file.name].map(encodeURIComponent);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open('PUT', `/api/v1/connections/${folder}/files/${name}?replace=${replace}`);
    request.setRequestHeader('Authorization', `Bearer ${storedToken()}`);
    request.responseType = 'json';
    request.upload.onprogress = ({ loaded }) => onProgress(loaded);
    request.onloadend = () => {
      const problem = (request.response as Problem | null) ?? { detail: 'the upload was cut off' };
      if (request.status >= 200 && request.status < 300) resolve();
      else reject(new ApiError(request.status, problem));
    };
    signal.addEventListener('abort', () => request.abort());
    request.send(file);
  });
}
