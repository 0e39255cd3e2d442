/** Keeps libraries from calling out to the cloud metadata address or to their makers. */
export const offlineEnvironment = {
  AWS_EC2_METADATA_DISABLED: 'true',
  SCARF_ANALYTICS: 'false',
  SNOWFLAKE_DISABLE_PLATFORM_DETECTION: 'true',
};
