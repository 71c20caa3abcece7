"""Runs in S3. Only `clients` and `server` import boto3."""
