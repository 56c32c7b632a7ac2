from .pipe import FewshotPipe as FewshotPipe
