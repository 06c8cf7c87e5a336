"""The resumable job that fills a cache from videos, and its workers."""
