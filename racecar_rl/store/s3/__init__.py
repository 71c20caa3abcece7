"""Runs in S3. Only `server` imports boto3."""
