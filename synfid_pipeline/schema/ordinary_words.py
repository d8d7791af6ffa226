"""The words that a memo may consist of and still be written. Any other word could be someone's name."""

_JOINING = """
    a an and at by for from in into my no non not of on or other our out per the to via with you your
"""
_TIMES = """
    annual daily day days early half late month monthly months quarter quarterly week weekly year yearly january
    february march july august september october november december
"""
_BANKING = """
    account ach adjustment advance approved atm authorisation authorization auto automatic balance bank bill bills
    branch capture card cash cashback charge chargeback charges check checking cheque chip closing commission
    contactless conversion correction credit currency current debit declined deposit direct dispute dividend
    domestic ecommerce electronic exchange external failed fee fees foreign fund funds incoming instalment
    installment instant insufficient interest internal international invoice limit loan manual mobile money none
    online opening order outgoing overdraft paid pay payment payments payout payroll penalty pending point pos
    prepaid present purchase purchases received recurring refund regular reimbursement renewal repayment return
    returned reversal reward rewards sale sales saving savings scheduled sent sepa service services settlement
    standard standing statement subscription swipe top topup transaction transfer transfers unknown up wallet wire
    withdrawal
"""
_PAID_FOR = """
    airline alcohol allowance bar beauty benefit benefits betting birthday bonus books broadband bus business cafe
    car care casino charity childcare cinema cleaning clothes clothing coffee crypto delivery dental dining dinner
    donation drinks education electric electricity electronics energy entertainment expenses family fare fashion
    fast fine fitness flight food fuel furniture gambling games gaming garden gas general gift gifts goods groceries
    grocery gym hardware health heating holiday home hotel house household housing income insurance internet
    investment jewellery jewelry lease leisure lottery lunch maintenance medical membership misc miscellaneous
    mortgage music office parking pension personal pet petrol pharmacy phone premium rent rental repair repairs
    restaurant restaurants retail salary school shipping shop shopping software sport sports store streaming
    supermarket supplies support tax taxes taxi test thanks ticket tickets tip toll train transport travel tuition
    utilities utility wage wages water web
"""

ORDINARY_WORDS = frozenset((_JOINING + _TIMES + _BANKING + _PAID_FOR).split())
