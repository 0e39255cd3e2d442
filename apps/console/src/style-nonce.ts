/** The server's Content-Security-Policy allows only style elements that carry it. */
export const STYLE_NONCE = document.querySelector<HTMLElement>('meta[name="style-nonce"]')?.nonce ?? '';

// Where the library that stops the page from scrolling behind a dialog looks for it.
Object.assign(globalThis, { __webpack_nonce__: STYLE_NONCE });
