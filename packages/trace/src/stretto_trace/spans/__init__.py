"""Events as OpenTelemetry spans, on the API alone."""
