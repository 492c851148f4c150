; A per-user installer, which needs no administrator. .ci/bundle-windows defines VERSION, TREE and OUT.
Target amd64-unicode
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor zlib
Name "calibrant ${VERSION}"
OutFile "${OUT}"
InstallDir "$LOCALAPPDATA\Programs\calibrant"

!include "MUI2.nsh"
!include "LogicLib.nsh"
!define KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\calibrant"
!define MUI_ICON "${TREE}/calibrant.ico"
!define MUI_UNICON "${TREE}/calibrant.ico"
!define MUI_FINISHPAGE_RUN "$INSTDIR\Start calibrant.cmd"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE "English"
!insertmacro MUI_LANGUAGE "SimpChinese"

LangString IsRunning ${LANG_ENGLISH} "calibrant is running. Close its windows, and try again."
LangString IsRunning ${LANG_SIMPCHINESE} "calibrant 正在运行。请关闭其窗口后重试。"

; Only the installed folders are removed, so a workspace that a user has put here stays.
!macro RemoveProgram
    Delete "$INSTDIR\python\python.exe"
    ${If} ${FileExists} "$INSTDIR\python\python.exe"
        MessageBox MB_ICONSTOP "$(IsRunning)" /SD IDOK
        Abort
    ${EndIf}
    RMDir /r "$INSTDIR\python"
    RMDir /r "$INSTDIR\licences"
!macroend

Section
    ${If} ${FileExists} "$INSTDIR\uninstall.exe"
        !insertmacro RemoveProgram
    ${EndIf}
    SetOutPath "$INSTDIR"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    File /r "${TREE}/*"
    CreateShortcut "$SMPROGRAMS\calibrant.lnk" "$INSTDIR\Start calibrant.cmd" "" "$INSTDIR\calibrant.ico"
    CreateShortcut "$DESKTOP\calibrant.lnk" "$INSTDIR\Start calibrant.cmd" "" "$INSTDIR\calibrant.ico"
    WriteRegStr HKCU "${KEY}" "DisplayName" "calibrant"
    WriteRegStr HKCU "${KEY}" "DisplayVersion" "${VERSION}"
    WriteRegStr HKCU "${KEY}" "DisplayIcon" "$INSTDIR\calibrant.ico"
    WriteRegStr HKCU "${KEY}" "UninstallString" '"$INSTDIR\uninstall.exe"'
    WriteRegDWORD HKCU "${KEY}" "NoModify" 1
    WriteRegDWORD HKCU "${KEY}" "NoRepair" 1
SectionEnd

Section "Uninstall"
    !insertmacro RemoveProgram
    Delete "$INSTDIR\Start calibrant.cmd"
    Delete "$INSTDIR\calibrant.cmd"
    Delete "$INSTDIR\python.cmd"
    Delete "$INSTDIR\calibrant.ico"
    Delete "$INSTDIR\README.txt"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    Delete "$SMPROGRAMS\calibrant.lnk"
    Delete "$DESKTOP\calibrant.lnk"
    DeleteRegKey HKCU "${KEY}"
SectionEnd
