(** * Real square roots of rationals

    Coq's usual real numbers rest on axioms. The standard library's constructive reals, which are
    Cauchy sequences of rationals, rest on none, but come without a square root. *)

From Coq Require Export QArith Qabs Lqa ConstructiveReals.
From Coq Require Import ConstructiveLUB.
From Coq Require ConstructiveRcomplete.

Notation Reals := ConstructiveRcomplete.CRealConstructive.
Notation real := (CRcarrier Reals).
Notation of_Q := (CR_of_Q Reals).

(** In [(a <= b)%real], the operations are those of the reals. *)
Delimit Scope ConstructiveReals with real.
Local Open Scope ConstructiveReals.

Add Ring real_ring : (CRisRing Reals) (setoid (@CReq_rel Reals) (CRisRingExt Reals)).

(** [a] is the square root of [s]. *)
Definition IsRoot (a : real) (s : Q) : Prop := 0 <= a /\ a * a == of_Q s.

(** [a] is the square root of |[s]|, with the sign of [s]. *)
Definition IsSignedRoot (a : real) (s : Q) : Prop := IsRoot a s \/ IsRoot (- a) (- s).

Lemma of_Q_le r s : of_Q r <= of_Q s <-> (r <= s)%Q.
Proof.
  split; [| apply CR_of_Q_le]. intros H. apply Qnot_lt_le. intros Hlt. now apply H, CR_of_Q_lt.
Qed.

Lemma opp_le (a b : real) : - a <= - b <-> b <= a.
Proof.
  split; [| apply CRopp_ge_le_contravar].
  intros H%CRopp_ge_le_contravar. now rewrite !CRopp_involutive in H.
Qed.

Lemma square_le (a b : real) : 0 <= a -> 0 <= b -> a <= b <-> a * a <= b * b.
Proof.
  intros Ha Hb. split; intros H.
  - apply CRle_trans with (a * b); [now apply CRmult_le_compat_l | now apply CRmult_le_compat_r].
  - intros Hlt. apply H, CRle_lt_trans with (a * b).
    + apply CRmult_le_compat_r; [exact Hb | now apply CRlt_asym].
    + apply CRmult_lt_compat_l; [exact (CRle_lt_trans _ _ _ Hb Hlt) | exact Hlt].
Qed.

(** ** The root exists

    It is the greatest lower bound of the rationals whose squares are at least [s]. *)
Section Existence.
  Variables (s : Q) (a : real).
  Hypothesis s_nonnegative : (0 <= s)%Q.
  Hypothesis above : forall r, a < of_Q r -> (0 <= r /\ s <= r * r)%Q.
  Hypothesis below : forall r, of_Q r < a -> ~ (0 <= r /\ s <= r * r)%Q.

  Lemma bound_nonnegative : 0 <= a.
  Proof.
    intros Hneg. destruct (CR_Q_dense _ _ _ Hneg) as (r & Hr%above & Hlt%lt_CR_of_Q). lra.
  Qed.

  Lemma bound_between e : (0 < e)%Q -> exists lo hi,
    of_Q lo <= a <= of_Q hi /\ (0 <= lo <= hi /\ hi <= lo + e /\ lo * lo <= s <= hi * hi)%Q.
  Proof.
    intros He. destruct (CR_Q_dense _ (a + 0) (a + of_Q e)) as (hi & Hhi & Hlo).
    { now apply CRplus_lt_compat_l, CR_of_Q_lt. }
    rewrite CRplus_0_r in Hhi. pose proof (above _ Hhi). apply CRlt_asym in Hhi.
    destruct (Qlt_le_dec hi e).
    - exists 0%Q, hi. split; [exact (conj bound_nonnegative Hhi) | lra].
    - assert (Hless : of_Q (hi - e) < a).
      { apply (CRplus_lt_reg_r (of_Q e)), CRle_lt_trans with (2 := Hlo).
        rewrite <- CR_of_Q_plus. apply of_Q_le. lra. }
      exists (hi - e)%Q, hi. pose proof (below _ Hless).
      split; [exact (conj (CRlt_asym _ _ Hless) Hhi) | lra].
  Qed.

  (** [a * a] and [s] lie in one interval, however narrow. *)
  Lemma bound_squared_between gap : (0 < gap)%Q -> exists lo hi,
    of_Q lo <= a * a <= of_Q hi /\ (lo <= s <= hi /\ hi - lo < gap)%Q.
  Proof.
    intros Hgap. set (e := (gap / (2 * s + 3 + gap))%Q).
    assert (He : (e * (2 * s + 3 + gap) == gap)%Q) by (unfold e; field; lra).
    assert (Hsmall : (0 < e < 1)%Q) by nra.
    destruct (bound_between e) as (lo & hi & [Hlo Hhi] & Hclose); [lra |].
    exists (lo * lo)%Q, (hi * hi)%Q. rewrite !CR_of_Q_mult. split.
    - split; apply -> square_le; try assumption; try exact bound_nonnegative; apply of_Q_le; lra.
    - assert (lo <= s + 1)%Q by nra. assert (hi * hi - lo * lo <= e * (lo + hi))%Q by nra. nra.
  Qed.

  Lemma bound_is_root : IsRoot a s.
  Proof.
    split; [exact bound_nonnegative |]. split; intros Hlt.
    - destruct (CR_Q_dense _ _ _ Hlt) as (r & Hr & Hs%lt_CR_of_Q).
      destruct (bound_squared_between (s - r)) as (lo & hi & [Hlo _] & ?); [lra |].
      pose proof (lt_CR_of_Q _ _ _ (CRle_lt_trans _ _ _ Hlo Hr)). lra.
    - destruct (CR_Q_dense _ _ _ Hlt) as (r & Hs%lt_CR_of_Q & Hr).
      destruct (bound_squared_between (r - s)) as (lo & hi & [_ Hhi] & ?); [lra |].
      pose proof (lt_CR_of_Q _ _ _ (CRlt_le_trans _ _ _ Hr Hhi)). lra.
  Qed.
End Existence.

Lemma root_exists s : (0 <= s)%Q -> exists a, IsRoot a s.
Proof.
  intros Hs. unshelve edestruct (@glb_dec_Q Reals) as [a Ha].
  - apply (Build_DedekindDecCut (fun r => 0 <= r /\ s <= r * r)%Q) with (-1)%Q (s + 1)%Q;
      [intros; nra | | intros; nra | nra | lra].
    intros r. destruct (Qlt_le_dec r 0), (Qlt_le_dec (r * r) s); [right.. | left]; lra.
  - exists a. apply bound_is_root; [exact Hs | |]; apply Ha.
Qed.

(** ** Roots are in the order of their squares *)

Lemma root_le a b s t : IsRoot a s -> IsRoot b t -> a <= b <-> (s <= t)%Q.
Proof. intros [Ha Hs] [Hb Ht]. rewrite (square_le a b Ha Hb), Hs, Ht. apply of_Q_le. Qed.

Lemma root_of_square r : (0 <= r)%Q -> IsRoot (of_Q r) (r * r).
Proof. split; [now apply of_Q_le | symmetry; apply CR_of_Q_mult]. Qed.

Lemma root_proper a b s t : IsRoot a s -> a == b -> (s == t)%Q -> IsRoot b t.
Proof. unfold IsRoot. intros H <- <-. exact H. Qed.

Lemma root_mult a b s t : IsRoot a s -> IsRoot b t -> IsRoot (a * b) (s * t).
Proof.
  intros [Ha Hs] [Hb Ht]. split; [now apply CRmult_le_0_compat |].
  rewrite CR_of_Q_mult, <- Hs, <- Ht. ring.
Qed.

Lemma root_positive a s : IsRoot a s -> (0 < s)%Q -> 0 < a.
Proof.
  intros [Ha Hs] Hpos. apply (CRmult_pos_pos a a); [| exact Ha..].
  rewrite Hs. now apply CR_of_Q_lt.
Qed.

Lemma root_sign a s : IsRoot a s -> 0 <= a /\ (0 <= s)%Q /\ (a <= 0 <-> (s <= 0)%Q).
Proof.
  intros H. pose proof (root_of_square 0 (Qle_refl 0)) as Hzero.
  split; [apply H | split; [apply (root_le _ _ _ _ Hzero H), H | apply (root_le _ _ _ _ H Hzero)]].
Qed.

Lemma opposite_root_sign a s : IsRoot (- a) (- s) ->
  a <= 0 /\ (s <= 0)%Q /\ (0 <= a <-> (0 <= s)%Q).
Proof.
  intros (Ha & Hs & Hzero)%root_sign. rewrite <- (opp_le 0 a), <- (opp_le a 0), CRopp_0, Hzero.
  split; [exact Ha | lra].
Qed.

Lemma signed_root_le a b s t : IsSignedRoot a s -> IsSignedRoot b t -> a <= b <-> (s <= t)%Q.
Proof.
  intros [Ha | Ha] [Hb | Hb].
  - now apply root_le.
  - apply root_sign in Ha as (Ha & Hs & Hazero).
    apply opposite_root_sign in Hb as (Hb & Ht & Hbzero).
    split; intros H.
    + apply Qle_trans with 0%Q; [apply Hazero | apply Hbzero]; eapply CRle_trans; eassumption.
    + apply CRle_trans with 0; [apply Hazero | apply Hbzero]; lra.
  - apply opposite_root_sign in Ha as (Ha & Hs & _). apply root_sign in Hb as (Hb & Ht & _).
    split; intros _; [lra | exact (CRle_trans _ _ _ Ha Hb)].
  - rewrite <- opp_le, (root_le _ _ _ _ Hb Ha). lra.
Qed.

Lemma signed_root_eq a b s t : IsSignedRoot a s -> IsSignedRoot b t -> a == b <-> (s == t)%Q.
Proof.
  intros Ha Hb. unfold CReq. rewrite (signed_root_le _ _ _ _ Ha Hb).
  rewrite (signed_root_le _ _ _ _ Hb Ha). lra.
Qed.

Lemma signed_root_proper a b s t : IsSignedRoot a s -> a == b -> (s == t)%Q -> IsSignedRoot b t.
Proof.
  intros [H | H] Hab Hst; [left | right]; apply (root_proper _ _ _ _ H); now rewrite ?Hab, ?Hst.
Qed.

Lemma signed_root_exists s : exists a, IsSignedRoot a s.
Proof.
  destruct (Qlt_le_dec s 0) as [Hneg | [a Ha]%root_exists]; [| exists a; now left].
  destruct (root_exists (- s)) as [a Ha]; [lra |].
  exists (- a). right. apply (root_proper _ _ _ _ Ha); ring.
Qed.

Lemma signed_root_mult a b s t : IsSignedRoot a s -> IsRoot b t -> IsSignedRoot (a * b) (s * t).
Proof.
  intros [Ha | Ha] Hb; [left | right]; apply (root_proper _ _ _ _ (root_mult _ _ _ _ Ha Hb)); ring.
Qed.

Lemma signed_root_of_square r : IsSignedRoot (of_Q r) (r * Qabs r).
Proof.
  apply Qabs_case; intros Hr; [left; now apply root_of_square | right].
  apply (root_proper (of_Q (- r)) _ (- r * - r));
    [apply root_of_square; lra | apply CR_of_Q_opp | ring].
Qed.
