"""Why a query returns an answer."""
