import { createTheme, type CSSVariablesResolver } from '@mantine/core';

const SANS = 'Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif';

export const theme = createTheme({
  fontFamily: SANS,
  fontFamilyMonospace: '"JetBrains Mono", ui-monospace, SFMono-Regular, Menlo, Consolas, monospace',
  headings: {
    fontFamily: SANS,
    fontWeight: '600',
    sizes: {
      h1: { fontSize: '1.375rem', lineHeight: '1.4' },
      h2: { fontSize: '0.9375rem' },
      h3: { fontSize: '0.875rem' },
    },
  },
  primaryColor: 'water',
  primaryShade: { light: 7, dark: 7 },
  defaultRadius: 6,
  respectReducedMotion: true,
  cursorType: 'pointer',
  colors: {
    water: [
      '#e9f6fa',
      '#d2ecf4',
      '#a5d9e8',
      '#74c4db',
      '#4fb3d0',
      '#2b9dbd',
      '#1485a5',
      '#0b6e8a',
      '#095a71',
      '#08495c',
    ],
    red: ['#fef1f1', '#fde0e0', '#fbc0c0', '#f99b9b', '#f57c7c', '#e85555', '#d63939', '#c02626', '#a31f1f', '#861b1b'],
    dark: [
      '#e3e7ec',
      '#c2c9d2',
      '#9ba5b2',
      '#737e8c',
      '#343c47',
      '#272e38',
      '#1e242c',
      '#171c23',
      '#11151a',
      '#0c0f13',
    ],
  },
  components: {
    Button: { defaultProps: { fw: 500 } },
    // Closed lists are unmounted, because they would otherwise render all their options on every key press.
    Combobox: { defaultProps: { keepMounted: false } },
    Anchor: { defaultProps: { inherit: true } },
    Text: { defaultProps: { size: 'sm' } },
    InputWrapper: { defaultProps: { inputWrapperOrder: ['label', 'input', 'description', 'error'] } },
    Input: { defaultProps: { spellCheck: false } },
    Modal: { defaultProps: { centered: true, padding: 'lg', closeButtonProps: { 'aria-label': 'Close' } } },
    Notification: { defaultProps: { withBorder: true, closeButtonProps: { 'aria-label': 'Dismiss' } } },
    Table: { defaultProps: { verticalSpacing: 9, horizontalSpacing: 'md', tabularNums: true } },
    Tabs: { defaultProps: { keepMounted: false } },
    Tooltip: { defaultProps: { openDelay: 300, events: { hover: true, focus: true, touch: false } } },
  },
});

/** The library's own greys and reds are too faint for small text. */
export const colorVariables: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    '--mantine-color-text': '#1b222b',
    '--mantine-color-dimmed': '#5b6573',
    '--mantine-color-placeholder': '#6b7482',
    '--mantine-color-error': '#c02626',
    '--mantine-color-anchor': '#0b6e8a',
  },
  dark: {
    '--mantine-color-dimmed': '#9ba5b2',
    '--mantine-color-placeholder': '#8791a0',
    '--mantine-color-error': '#f99b9b',
    '--mantine-color-anchor': '#74c4db',
  },
});
